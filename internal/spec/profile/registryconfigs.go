package profile

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// RKE2 looks up a mirror's entry in registries.configs by the endpoint's host and port, exactly as they are written.
// An entry under the mirrored registry's name applies only when containerd falls back to that registry, and the
// entry * only to a registry that is contacted directly.

const (
	anyRegistry  = "*"
	dockerHubAPI = "registry-1.docker.io"
)

// parseEndpoint gives an endpoint the scheme that RKE2 would, if it has none.
func parseEndpoint(text string) (endpoint *url.URL, ok bool) {
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Host == "" {
		return nil, false
	}
	if endpoint.Scheme == "" {
		endpoint.Scheme = "https"
		address, _ := netip.ParseAddr(endpoint.Hostname())
		if port := endpoint.Port(); (endpoint.Hostname() == "localhost" || address.IsLoopback()) && port != "" && port != "443" {
			endpoint.Scheme = "http"
		}
	}
	return endpoint, true
}

func endpointsOf(mirror rke2.Mirror) (endpoints []*url.URL) {
	for _, text := range mirror.Endpoint {
		if endpoint, ok := parseEndpoint(text); ok {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints
}

// configKeys returns the keys under which RKE2 finds an endpoint's settings.
func configKeys(endpoint *url.URL) []string {
	if hub := []string{imageref.DockerHub, dockerHubAPI}; slices.Contains(hub, endpoint.Host) {
		return hub
	}
	return []string{endpoint.Host}
}

// serverOf returns one spelling for the keys that a person would take for the same server.
func serverOf(key string) string {
	host, _, _ := strings.Cut(key, "/")
	host = imageref.CanonicalHost(strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":80"))
	if host == dockerHubAPI {
		return imageref.DockerHub
	}
	return host
}

// registrySetup is registries.yaml, indexed by what a key of configs may have been meant for.
type registrySetup struct {
	// used holds the keys that some endpoint looks up.
	used map[string]bool
	// behind holds the endpoints of each mirrored server, if none of them has settings.
	behind map[string][]*url.URL
	// near holds the endpoints that have no settings, by their server and by their host without the port.
	near map[string][]*url.URL
}

func newRegistrySetup(registries rke2.Registries) registrySetup {
	setup := registrySetup{used: map[string]bool{}, behind: map[string][]*url.URL{}, near: map[string][]*url.URL{}}
	for _, name := range slices.Sorted(maps.Keys(registries.Mirrors)) {
		endpoints, anyConfigured := endpointsOf(registries.Mirrors[name]), false
		for _, endpoint := range endpoints {
			configured := false
			for _, key := range configKeys(endpoint) {
				_, found := registries.Configs[key]
				setup.used[key], configured = true, configured || found
			}
			anyConfigured = anyConfigured || configured
			if !configured {
				for _, alike := range []string{serverOf(endpoint.Host), serverOf(strings.TrimSuffix(endpoint.Host, ":"+endpoint.Port()))} {
					setup.near[alike] = append(setup.near[alike], endpoint)
				}
			}
		}
		if !anyConfigured {
			setup.behind[serverOf(name)] = append(setup.behind[serverOf(name)], endpoints...)
		}
	}
	return setup
}

// meantBy returns the host of an endpoint that has no settings, and that the settings under key seem meant for, or "".
func (s registrySetup) meantBy(key string, config rke2.RegistryConfig) string {
	endpoints := slices.Concat(s.near[serverOf(key)], s.behind[serverOf(key)])
	if key == anyRegistry {
		for _, server := range slices.Sorted(maps.Keys(s.behind)) {
			endpoints = append(endpoints, s.behind[server]...)
		}
	}
	for _, endpoint := range endpoints {
		// Plain HTTP has no use for TLS settings.
		if endpoint.Scheme != "http" || len(config.Auth) > 0 {
			return endpoint.Host
		}
	}
	return ""
}

// checkRegistryConfigs refuses settings that seem meant for a mirror which has none, since containerd would reach that
// mirror without them, and settings that make containerd bypass a mirror. Both may be intended, so they can be waived.
func (p *Profile) checkRegistryConfigs(configs value, r RKE2) {
	setup, mirrors := newRegistrySetup(r.Registries), r.Registries.Mirrors
	for name := range configs.Pairs() {
		key := name.Text()
		config, ok := r.Registries.Configs[key]
		if !ok || setup.used[key] || strings.Contains(key, "://") {
			continue
		}
		_, mirrored := mirrors[key]
		everything := endpointsOf(mirrors[anyRegistry])
		refuse := func(format string, args ...any) {
			p.refuseAt(name, Finding{Name: "setting/registries/" + key, Message: fmt.Sprintf(format, args...)})
		}
		switch meant := setup.meantBy(key, config); {
		case meant != "":
			refuse("these settings would not apply to the mirror, since they are looked up by its own host and port; "+
				"write %q, in place of this key or beside it", meant)
		// Any other registry with settings and no mirror of its own is probably at the site, and used directly.
		case key == imageref.DockerHub && !mirrored && len(everything) > 0:
			refuse("with these settings, nodes would pull from %s itself and not through the mirror for *; "+
				"write %q in place of this key if they are for that mirror, or else add %[1]s to mirrors", key, everything[0].Host)
		// The mirror is still tried first, so nothing fails at the site.
		case key != anyRegistry && len(mirrors[key].Endpoint) > 0 && r.Config.IsOn("disable-default-registry-endpoint"):
			name.Warnf("with these settings, RKE2 keeps %s as a fallback despite disable-default-registry-endpoint; remove them if nodes must use only the mirror", key)
		}
	}
}
