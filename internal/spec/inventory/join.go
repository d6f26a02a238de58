package inventory

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// JoinURLs lists where a server may find its cluster: at the join address, unless that is its own, and at the other servers.
func (id Identity) JoinURLs(base rke2.Config) (urls []string) {
	address := cmp.Or(base.Last("server+"), base.Last("server"))
	if address == "" && id.Server != "" {
		address = JoinURL(id.Server)
	}
	if parsed, err := url.Parse(address); address != "" && err == nil && !id.isOwn(parsed.Hostname()) {
		urls = append(urls, address)
	}
	for _, host := range id.OtherServers {
		if !slices.Contains(urls, JoinURL(host)) {
			urls = append(urls, JoinURL(host))
		}
	}
	return urls
}

func (id Identity) isOwn(host string) bool {
	return host == id.Name || slices.ContainsFunc(id.Addresses(), func(own netip.Prefix) bool { return own.Addr().String() == host })
}

// Joining returns the identity of a bootstrap node whose cluster exists already. Any
// other node is returned as it is, and so is one that has no other server to turn to.
func (id Identity) Joining(base rke2.Config) Identity {
	if urls := id.JoinURLs(base); id.Bootstrap && len(urls) > 0 {
		id.Bootstrap, id.JoinAt = false, urls[0]
	}
	return id
}
