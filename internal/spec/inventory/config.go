package inventory

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Settings lays the node's own settings over base, which holds those of its role.
func (id Identity) Settings(base rke2.Config) rke2.Config { return base.Overlay(id.Own, id.Unset) }

// node returns the parts of the machine's entry that say how it is reached.
func (id Identity) node() Node {
	return Node{Name: id.Name, Address: id.Address, SecondAddress: id.SecondAddress, Config: id.Own}
}

// Config returns the node's config.yaml: the settings of its role in base, with its own and its identity added.
func (id Identity) Config(base rke2.Config, hasToken bool) rke2.Config {
	config := id.Settings(base)
	// RKE2 reads config.yaml before its drop-ins, so "key+" in it can append only to "key" in the same file.
	take := func(key string) []string {
		items := config.Appended(key)
		delete(config, key)
		delete(config, key+"+")
		return items
	}
	merge := func(key string, identify func(string) string, ours []string) {
		if len(ours)+len(id.Own.Appended(key)) > 0 {
			config[key] = rke2.List(lastOfEach(append(take(key), ours...), identify)...)
		}
	}

	if id.Name != "" {
		take("node-name")
		config["node-name"] = rke2.Scalar(id.Name)
	}
	addresses := id.node().IPs()
	if len(addresses) > 0 {
		// Keep a node-ip from the profile if the node has no address of that family, since dual-stack needs both.
		others := slices.DeleteFunc(take("node-ip"), func(ip string) bool {
			return len(addresses) > 1 || sameFamily(ip, addresses[0])
		})
		config["node-ip"] = rke2.Scalar(strings.Join(slices.Concat(addresses, others), ","))
	}

	host, server := id.Server, ""
	if own := take("server"); len(own) > 0 {
		server = own[len(own)-1]
		if parsed, err := url.Parse(server); err == nil {
			host = parsed.Hostname()
		}
	} else if host != "" {
		server = JoinURL(host)
	}
	server = cmp.Or(id.JoinAt, server)
	joins := server != "" && !id.Bootstrap
	if joins {
		config["server"] = rke2.Scalar(server)
	}
	// A profile may hold the token itself, under a waiver.
	needsToken := (joins || id.Joins()) && config.Last("token") == ""
	if (hasToken || needsToken) && config["token-file"].Text()+config["token-file+"].Text() == "" {
		config["token-file"] = rke2.Scalar(rke2.TokenFile)
	}

	if id.Role == rke2.Server {
		names := slices.Concat([]string{host, id.Name}, id.node().hosts())
		if len(id.Own.Appended("server")) > 0 {
			// The other nodes may still reach this one at the cluster's join address.
			names = append(names, id.Server)
		}
		merge("tls-san", strings.ToLower, slices.DeleteFunc(names, func(name string) bool { return name == "" }))
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(id.Labels)) {
		labels = append(labels, key+"="+id.Labels[key])
	}
	merge("node-label", labelKey, labels)
	merge("node-taint", taintKey, id.Taints)
	return config
}

// lastOfEach removes items for which identify gives the same key. The last one wins, at the position of the first.
func lastOfEach(items []string, identify func(string) string) []string {
	var kept []string
	at := map[string]int{}
	for _, item := range items {
		if i, seen := at[identify(item)]; seen {
			kept[i] = item
		} else {
			at[identify(item)], kept = len(kept), append(kept, item)
		}
	}
	return kept
}

func labelKey(label string) string {
	key, _, _ := strings.Cut(label, "=")
	return key
}

// taintKey is a taint's key and effect, which the API server requires to be unique on a node.
func taintKey(taint string) string {
	pair, effect, _ := strings.Cut(taint, ":")
	return labelKey(pair) + ":" + effect
}

// JoinURLs lists where a server can join its cluster: the join address, unless it is its own, then the other servers.
func (id Identity) JoinURLs(base rke2.Config) (urls []string) {
	settings := id.Settings(base)
	address := cmp.Or(settings.Last("server+"), settings.Last("server"))
	if address == "" && id.Server != "" {
		address = JoinURL(id.Server)
	}
	if parsed, err := url.Parse(address); address != "" && err == nil && !id.node().IsAt(parsed.Hostname()) {
		urls = append(urls, address)
	}
	for _, host := range id.OtherServers {
		if !slices.Contains(urls, JoinURL(host)) {
			urls = append(urls, JoinURL(host))
		}
	}
	return urls
}

// Joining makes a bootstrap node join its existing cluster instead of starting one. Other nodes are returned unchanged,
// as is a bootstrap node with no other server to join.
func (id Identity) Joining(base rke2.Config) Identity {
	if urls := id.JoinURLs(base); id.Bootstrap && len(urls) > 0 {
		id.Bootstrap, id.JoinAt = false, urls[0]
	}
	return id
}
