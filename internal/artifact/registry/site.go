package registry

import (
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// Site is a registry, and the path in it under which repositories go.
type Site struct {
	Host string
	// Prefix may be empty.
	Prefix string
}

// ParseSite reads host[:port][/prefix]. As in a reference, a host has a dot or a port, or is localhost.
func ParseSite(s string) (Site, error) {
	if strings.Contains(s, "@") {
		// Not quoted: what precedes the @ may be a password.
		return Site{}, failure.Input.Errorf("REGISTRY[/PREFIX] cannot hold a digest, a user name or a password; use `docker login`")
	}
	bad := func(cause string) (Site, error) {
		return Site{}, failure.Input.Errorf("%.300q is not REGISTRY[/PREFIX]: %s", s, cause)
	}
	name := strings.TrimPrefix(strings.TrimSpace(s), "oci://")
	if scheme, _, ok := strings.Cut(name, "://"); ok {
		return bad("leave out " + scheme + "://; --plain-http allows a registry without TLS")
	}
	host, prefix, _ := strings.Cut(strings.TrimSuffix(name, "/"), "/")
	host = imageref.CanonicalHost(host)
	switch {
	case !imageref.ValidHost(host) || !strings.ContainsAny(host, ".:") && host != "localhost":
		return bad("start with a host that has a dot or a port, as in registry.example.com")
	case strings.Contains(prefix, ":"):
		return bad("each image keeps its own tag, so leave this one out")
	case prefix != "" && !imageref.ValidRepository(prefix):
		return bad("a prefix is lower-case letters and digits, with '.', '_', '-' or '/' between them")
	}
	return Site{host, prefix}, nil
}

func (s Site) String() string { return strings.TrimSuffix(s.Host+"/"+s.Prefix, "/") }

// IsLoopback reports whether the host is a loopback address, at which other machines cannot reach the registry.
func (s Site) IsLoopback() bool { return isLoopback(s.Host) }
