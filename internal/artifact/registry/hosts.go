package registry

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/imageref"
)

const (
	dockerHubAPI   = "registry-1.docker.io"
	dockerHubLogin = "index.docker.io"
)

// selector is what to ask the registry for. A digest wins over a tag.
func selector(r imageref.Reference) string { return cmp.Or(string(r.Digest), r.Tag, oci.DefaultTag) }

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(hostname(host))
	return hostname(host) == "localhost" || err == nil && address.IsLoopback()
}
