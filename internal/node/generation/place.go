package generation

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// Keys of config.yaml.
const (
	cniKey         = "cni"
	podCIDRKey     = "cluster-cidr"
	serviceCIDRKey = "service-cidr"
	ingressKey     = "ingress-controller"
	serverKey      = "server"
	tokenKey       = "token"
	tokenFileKey   = "token-file"
	nameKey        = "node-name"
	addressKey     = "node-ip"
	dataDirKey     = "data-dir"
	datastoreKey   = "datastore-endpoint"
)

// Trait is one thing that ties a node to its cluster. Its text serves in messages, and in a node's state.
type Trait string

const (
	profileName   Trait = "profile name"
	nodeName      Trait = "node name"
	nodeAddress   Trait = "address"
	joinAddress   Trait = "join address"
	datastore     Trait = "datastore"
	clusterDomain Trait = "cluster domain"
	clusterDNS    Trait = "cluster DNS address"
	ingress       Trait = "ingress controller"
	serverToken   Trait = "token"
	provider      Trait = "CNI provider"
	podCIDR       Trait = "cluster-cidr"
	serviceCIDR   Trait = "service-cidr"
	// ownSettings stands for whatever else an RKE2 that bundler did not install has in its config.yaml.
	ownSettings Trait = "settings"
)

// place has a node's traits. One that cannot be known is absent, and one that is not set is "".
type place map[Trait]string

// placeOf reads the traits that follow from RKE2's settings alone.
func placeOf(config rke2.Config, role rke2.Role) place {
	p := place{
		nodeName:    strings.ToLower(config.Last(nameKey)),
		nodeAddress: canonical(config[addressKey], netip.ParseAddr),
		joinAddress: strings.TrimSuffix(strings.ToLower(config.Last(serverKey)), "/"),
	}
	if role != rke2.Server {
		return p
	}
	p[datastore] = config.Last(datastoreKey)
	if config.IsOn("disable-etcd") {
		p[datastore] = "disable-etcd"
	}
	p[clusterDomain] = config.Last("cluster-domain")
	p[clusterDNS] = canonical(config["cluster-dns"], netip.ParseAddr)
	p.setNetwork(config)
	return p
}

// setNetwork fills in the traits that only a server's settings have.
func (p place) setNetwork(config rke2.Config) {
	providers := slices.DeleteFunc(config[cniKey].Fields(), func(name string) bool { return name == "multus" })
	p[provider] = strings.Join(providers, ",")
	p[podCIDR] = canonical(config[podCIDRKey], netip.ParsePrefix)
	p[serviceCIDR] = canonical(config[serviceCIDRKey], netip.ParsePrefix)
	p[ingress] = strings.Join(config[ingressKey].Fields(), ",")
}

// recordedNetwork returns those traits as the generation's bundle has them for its servers, which an agent knows too.
func (g *generation) recordedNetwork() place {
	config, p := rke2.Config{}, place{}
	for key, text := range g.Settings {
		config[key] = rke2.Scalar(text)
	}
	p.setNetwork(config)
	return p
}

// fill gives each trait that is absent or not set its value in defaults.
func (p place) fill(defaults place) {
	for trait, value := range defaults {
		p[trait] = cmp.Or(p[trait], value)
	}
}

// fillDefaults gives a server what RKE2 uses for settings that are left out.
func (p place) fillDefaults(config rke2.Config, traces host.Traces, version rke2.Version) {
	p.fill(place{
		provider: "canal", podCIDR: "10.42.0.0/16", serviceCIDR: "10.43.0.0/16", clusterDomain: "cluster.local",
		ingress: cmp.Or(traces.Ingress, version.DefaultIngress()),
	})
	if services, err := netip.ParsePrefix(strings.Split(p[serviceCIDR], ",")[0]); err == nil {
		const dnsOffset = 10
		address := services.Masked().Addr()
		for range dnsOffset {
			address = address.Next()
		}
		p.fill(place{clusterDNS: address.String()})
	}
	// Disabling the chart is the older way to do without either.
	for _, trait := range []Trait{provider, ingress} {
		if slices.Contains(config["disable"].Fields(), "rke2-"+p[trait]) {
			p[trait] = "none"
		}
	}
}

// canonical spells addresses or networks in one way, and leaves alone what is neither.
func canonical[T interface{ String() string }](value rke2.Value, parse func(string) (T, error)) string {
	fields := value.Fields()
	for i, field := range fields {
		if parsed, err := parse(field); err == nil {
			fields[i] = parsed.String()
		}
	}
	return strings.Join(fields, ",")
}

// password returns the secret part of a token, which may have the long form K10HASH::USER:PASSWORD.
func password(token string) string {
	token = strings.TrimSpace(token)
	if _, login, long := strings.Cut(token, "::"); long && strings.HasPrefix(token, "K10") {
		_, token, _ = strings.Cut(login, ":")
	}
	return token
}

// tokenOf returns the secret that the settings give, or "".
func tokenOf(config rke2.Config, files host.Files) string {
	token := config.Last(tokenKey)
	if name := config.Last(tokenFileKey); token == "" && name != "" {
		token, _ = files.Read(name)
	}
	return password(token)
}

func dataDirOf(config rke2.Config) string { return cmp.Or(config.Last(dataDirKey), layout.DataDir) }

// describe words a change. It gives no value that may hold a secret.
func (t Trait) describe(before, after place) string {
	show := func(value string) string {
		if value == "" {
			return "none"
		}
		return strconv.Quote(value)
	}
	text := "the " + string(t) + " from " + show(before[t]) + " to " + show(after[t])
	switch t {
	case serverToken:
		return "the token, with which a server's data is encrypted, so RKE2 starts only if `rke2 token rotate` has made the new one the cluster's"
	case datastore:
		return "the datastore (datastore-endpoint or disable-etcd), and so the cluster's data"
	case ingress:
		return text + "; to keep it, set " + ingressKey + ": " + before[t] + " in rke2.config"
	case joinAddress:
		if after[t] == "" {
			return text + "; to have a bootstrap node go on joining, pass --join"
		}
	}
	return text
}
