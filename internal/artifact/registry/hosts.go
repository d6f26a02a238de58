package registry

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/bundler/bundler/internal/spec/imageref"
)

const (
	dockerHubAPI   = "registry-1.docker.io"
	dockerHubLogin = "index.docker.io"
)

func apiHost(registry string) string {
	if registry == imageref.DockerHub {
		return dockerHubAPI
	}
	return registry
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(hostname(host))
	return hostname(host) == "localhost" || err == nil && address.IsLoopback()
}
