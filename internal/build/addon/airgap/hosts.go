package airgap

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// privateSuffixes end names that no public server has.
var privateSuffixes = strings.Fields(".svc .local .internal .localhost .localdomain .lan .home .home.arpa .corp .intranet .private")

// sharedAddresses is the range of carrier-grade NAT, which private networks also use.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

var hostName = regexp.MustCompile(`^[a-z0-9_.:-]{1,253}$`)

// hostOf returns the host of a URL, of Git's user@host:path, or of host[:port][/path], in lower case. It returns "" if
// it cannot be sure, so that no part of a password is taken for a host.
func hostOf(address string) string {
	_, rest, hasScheme := strings.Cut(strings.TrimSpace(address), "://")
	if !hasScheme {
		rest = strings.TrimSpace(address)
	}
	rest, _, _ = strings.Cut(rest, "@sha256:")
	if query := strings.IndexAny(rest, "?#"); query >= 0 && !strings.Contains(rest[query:], "@") {
		rest = rest[:query]
	}
	if ip, err := netip.ParseAddr(rest); err == nil {
		return ip.String()
	}
	authority, path, _ := strings.Cut(rest, "/")
	authority = authority[strings.LastIndex(authority, "@")+1:]
	name, port, _ := strings.Cut(authority, ":")
	if strings.HasPrefix(authority, "[") {
		name, port, _ = strings.Cut(authority[1:], "]")
	}
	// In user:pass/word@host, what looks like a host and port is a login.
	if _, err := url.Parse("//host:" + strings.TrimPrefix(port, ":")); strings.Contains(path, "@") && err != nil {
		return ""
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if !hostName.MatchString(name) {
		return ""
	}
	return name
}

// locality knows which hosts are at the site.
type locality struct {
	names    map[string]bool
	suffixes []string
	networks []netip.Prefix
}

// localityOf adds the names of the add-ons' Services, Ingresses and routes to what the profile says.
func localityOf(site Site, objects []kube.Object) locality {
	l := locality{map[string]bool{}, slices.Clone(privateSuffixes), append([]netip.Prefix{sharedAddresses}, site.Networks...)}
	if site.Domain != "" {
		l.suffixes = append(l.suffixes, ".svc."+strings.ToLower(site.Domain))
	}
	names := slices.Clone(site.Hosts)
	for _, object := range objects {
		switch object.Group() + "/" + object.Kind() {
		case "/Service":
			if object.Text("spec", "type") != "ExternalName" {
				names = append(names, object.Name()+"."+object.Namespace())
			}
		case "networking.k8s.io/Ingress":
			names = append(names, textsAt(object.Fields, "spec.rules.host")...)
		case "gateway.networking.k8s.io/HTTPRoute":
			names = append(names, textsAt(object.Fields, "spec.hostnames")...)
		}
	}
	for _, name := range names {
		l.names[hostOf(name)] = true
	}
	return l
}

func (l locality) has(host string) bool {
	if host == "" {
		return false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		ip = ip.Unmap()
		return l.names[host] || ip.IsPrivate() || ip.IsLoopback() || ip.IsLinkLocalUnicast() ||
			slices.ContainsFunc(l.networks, func(network netip.Prefix) bool { return network.Contains(ip) })
	}
	return l.names[host] || !strings.Contains(host, ".") ||
		slices.ContainsFunc(l.suffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}

// valuesAt returns the values at a path of keys with dots between them. A list on the way stands for all its items.
func valuesAt(value any, path string) (found []any) {
	if items, ok := value.([]any); ok {
		for _, item := range items {
			found = append(found, valuesAt(item, path)...)
		}
		return found
	}
	if value == nil {
		return nil
	}
	if path == "" {
		return []any{value}
	}
	key, rest, _ := strings.Cut(path, ".")
	fields, _ := value.(kube.Fields)
	return valuesAt(fields[key], rest)
}

// textsAt is valuesAt for text that is not empty.
func textsAt(value any, path string) (texts []string) {
	for _, found := range valuesAt(value, path) {
		if text, _ := found.(string); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// mapsAt is valuesAt for maps, which it wraps so that they can be read by path.
func mapsAt(value any, path string) (maps []kube.Object) {
	for _, found := range valuesAt(value, path) {
		if fields, ok := found.(kube.Fields); ok {
			maps = append(maps, kube.Object{Fields: fields})
		}
	}
	return maps
}
