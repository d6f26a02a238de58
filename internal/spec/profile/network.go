package profile

import (
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var networkShape = object("network", "The pod network. It is an error to set a key that the provider does not support.",
	text("provider", "The CNI provider. Default: canal.", "canal", "calico", "cilium", "flannel", "none"),
	boolean("multus", "Run Multus, with the provider as its default network. Default: false."),
	texts("podCIDR", "The pod network. For dual-stack, give one IPv4 and one IPv6 network. Default: 10.42.0.0/16."),
	texts("serviceCIDR", "The service network. For dual-stack, give one IPv4 and one IPv6 network. Default: 10.43.0.0/16."),
	integer("mtu", "The MTU of a pod's interface."),
	text("encapsulation", "How pod traffic is tunnelled between nodes.", "vxlan", "ipip", "geneve", "wireguard"),
	text("autodetection", "How a node picks the interface for pod traffic.", "first-found", "interface=eth0", "can-reach=192.0.2.1", "kubernetes-internal-ip"),
	listOf("tolerations", "Extra tolerations for the provider's pods.", object("", "",
		text("key", "The taint's key. Leave it empty, with the operator Exists, to match every key."),
		text("operator", "Equal matches the taint's value, and Exists matches any value. Default: Equal.", "Equal", "Exists"),
		text("value", "The taint's value."),
		text("effect", "The taint's effect. Leave it empty to match every effect.", inventory.Effects()...),
		integer("tolerationSeconds", "How long a pod stays after a NoExecute taint."),
	)),
	boolean("reporting", "Whether Calico sends usage reports to its developers."),
	free("values", "Other values for the provider's chart, including image overrides."),
	text("failurePolicy", "What RKE2 does when an upgrade of the provider's chart fails. Default: the policy that the RKE2 release sets on its own charts.", "reinstall", "abort"),
)

var providers = []rke2.CNI{rke2.Canal, rke2.Calico, rke2.Cilium, rke2.Flannel, rke2.NoCNI}

// invalidProvider replaces a provider that was rejected, so that no other setting is reported as unsupported by it.
const invalidProvider rke2.CNI = ""

// supportedBy lists the providers that have each setting.
var supportedBy = map[string][]rke2.CNI{
	"mtu": providers[:4], "encapsulation": providers[:4], "values": providers[:4], "failurePolicy": providers[:4],
	"autodetection": {rke2.Canal, rke2.Calico, rke2.Flannel},
	"tolerations":   {rke2.Calico, rke2.Cilium, rke2.Flannel},
	"reporting":     {rke2.Calico},
}

var encapsulations = map[rke2.CNI][]string{
	rke2.Canal: {"vxlan", "wireguard"}, rke2.Calico: {"vxlan", "ipip"}, rke2.Cilium: {"vxlan", "geneve"}, rke2.Flannel: {"vxlan"},
}

// readNetwork also accepts cni, cluster-cidr and service-cidr from rke2.config, where RKE2 users expect them.
func readNetwork(v, config value) Network {
	n := Network{At: v.At(), Provider: rke2.Canal, Multus: v.Get("multus").Bool()}
	if provider := v.Get("provider"); provider.IsSet() {
		n.Provider = yamldoc.OneOf(provider, invalidProvider, providers...)
	}
	if config.Get("cni").IsSet() {
		n.Provider, n.Multus = readCNISetting(config.Get("cni"), v, n)
	}
	pods, services := cidrSetting(v.Get("podCIDR"), config.Get("cluster-cidr")), cidrSetting(v.Get("serviceCIDR"), config.Get("service-cidr"))
	n.PodCIDR, n.ServiceCIDR = cidrs(pods, "10.42.0.0/16"), cidrs(services, "10.43.0.0/16")
	checkCIDRs(n, pods, services)

	for key, having := range supportedBy {
		if setting := v.Get(key); !setting.IsEmpty() && n.Provider != invalidProvider && !slices.Contains(having, n.Provider) {
			setting.Errorf("the provider %s has no such setting; remove it, or choose %s", n.Provider, words.Either(having))
		}
	}
	n.MTU = int(v.Get("mtu").Int(576, 65000))
	n.Encapsulation = strings.ToLower(v.Get("encapsulation").Text())
	if choices := encapsulations[n.Provider]; n.Encapsulation != "" && n.Provider != invalidProvider && !slices.Contains(choices, n.Encapsulation) {
		v.Get("encapsulation").Errorf("%s cannot use %.40s; choose %s", n.Provider, n.Encapsulation, words.Either(choices))
	}
	n.Autodetection = autodetection(v.Get("autodetection"), n.Provider)
	n.Tolerations = each(v.Get("tolerations"), toleration)
	n.Reporting, n.Values = v.Get("reporting").OptionalBool(), chartValues(v.Get("values"))
	n.FailurePolicy = yamldoc.OneOf(v.Get("failurePolicy"), "", "reinstall", "abort")
	return n
}

func readCNISetting(cni, network value, chosen Network) (rke2.CNI, bool) {
	names := readSetting(cni).Fields()
	multus := len(names) == 2 && names[0] == "multus"
	if multus {
		names = names[1:]
	}
	if len(names) != 1 || !slices.Contains(providers, rke2.CNI(names[0])) {
		cni.Errorf("RKE2 takes one of %v, alone or after multus; network.provider and network.multus say the same more simply", providers)
		return invalidProvider, chosen.Multus
	}
	provider := rke2.CNI(names[0])
	if network.Get("provider").IsSet() && chosen.Provider != invalidProvider && provider != chosen.Provider || network.Get("multus").IsSet() && multus && !chosen.Multus {
		cni.Errorf("contradicts the network section at %s; remove one of them", network.At())
	}
	return provider, multus || chosen.Multus
}

// cidrSetting returns whichever is set of a network key and its twin in rke2.config. If both are, they must agree.
func cidrSetting(ours, theirs value) value {
	if !ours.IsSet() && theirs.IsSet() {
		return theirs
	}
	if theirs.IsSet() && !slices.Equal(cidrs(ours, ""), cidrs(theirs, "")) {
		theirs.Errorf("contradicts the network section at %s; remove one of them", ours.At())
	}
	return ours
}

func cidrs(v value, otherwise string) []netip.Prefix {
	if v.IsEmpty() && otherwise != "" {
		return []netip.Prefix{netip.MustParsePrefix(otherwise)}
	}
	var prefixes []netip.Prefix
	for _, item := range v.Items() {
		for text := range strings.SplitSeq(item.Text(), ",") {
			switch prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); {
			case err != nil:
				item.Errorf("%.60q is not a network such as 10.42.0.0/16", text)
			case prefix != prefix.Masked():
				item.Errorf("%s is an address within a network; did you mean %s?", prefix, prefix.Masked())
			case slices.ContainsFunc(prefixes, func(other netip.Prefix) bool { return other.Addr().Is4() == prefix.Addr().Is4() }):
				item.Errorf("give at most one IPv4 and one IPv6 network")
			default:
				prefixes = append(prefixes, prefix)
			}
		}
	}
	return prefixes
}

func checkCIDRs(n Network, pods, services value) {
	if len(n.PodCIDR) == 0 || len(n.ServiceCIDR) == 0 {
		return
	}
	blamed := services
	if !services.IsSet() {
		blamed = pods
	}
	for _, pod := range n.PodCIDR {
		for _, service := range n.ServiceCIDR {
			if pod.Overlaps(service) {
				blamed.Errorf("the pods' %s overlaps the services' %s; move one of them", pod, service)
			}
		}
	}
	if n.PodCIDR[0].Addr().Is4() != n.ServiceCIDR[0].Addr().Is4() {
		blamed.Errorf("the first of podCIDR (%s) and of serviceCIDR (%s) must be of one family", n.PodCIDR[0], n.ServiceCIDR[0])
	}
}

var (
	countedRepeat = regexp.MustCompile(`\{\d+,`)
	// netip accepts any text as the zone after an address's %.
	zonePattern = regexp.MustCompile(`^[\w.-]*$`)
)

func autodetection(v value, provider rke2.CNI) string {
	method, argument, _ := strings.Cut(v.Text(), "=")
	address, notAddress := netip.ParseAddr(argument)
	var valid bool
	switch method {
	case "":
		return ""
	case "first-found", "kubernetes-internal-ip":
		valid = argument == ""
	case "can-reach":
		valid = notAddress == nil && zonePattern.MatchString(address.Zone()) || inventory.IsDNSName(argument)
	case "interface", "skip-interface":
		_, err := regexp.Compile(argument)
		valid = err == nil && argument != "" && !strings.ContainsAny(argument, ` "'`) && !strings.ContainsFunc(argument, unicode.IsControl)
	case "cidr":
		valid = !slices.ContainsFunc(strings.Split(argument, ","), func(text string) bool {
			_, err := netip.ParsePrefix(text)
			return err != nil
		})
	}
	switch {
	case !valid:
		v.Errorf("%.60q is not a method; choose first-found, kubernetes-internal-ip, can-reach=HOST, interface=REGEX, skip-interface=REGEX or cidr=NETWORK", v.Text())
	case method == "first-found":
	case strings.HasSuffix(method, "interface") && countedRepeat.MatchString(argument):
		v.Errorf("a comma separates patterns, so it cannot stand within {}; use + or ? instead")
	case method == "interface":
	case provider == rke2.Canal:
		v.Errorf("canal's tunnel would ignore %s; choose first-found or interface=REGEX", method)
	case provider == rke2.Flannel && (method != "can-reach" || notAddress != nil):
		v.Errorf("flannel cannot use %.60s; choose first-found, can-reach=ADDRESS or interface=REGEX", v.Text())
	}
	return v.Text()
}

func toleration(v value) Toleration {
	t := Toleration{
		Key: v.Get("key").Text(), Value: v.Get("value").Text(),
		Operator: yamldoc.OneOf(v.Get("operator"), "", "Equal", "Exists"), Effect: yamldoc.OneOf(v.Get("effect"), "", append(inventory.Effects(), "")...),
	}
	if seconds := v.Get("tolerationSeconds"); seconds.IsSet() {
		t.TolerationSeconds = new(seconds.Int(0, math.MaxInt64))
		if t.Effect != "NoExecute" {
			seconds.Errorf("Kubernetes takes this only with the effect NoExecute")
		}
	}
	switch {
	case t.Operator == "Exists" && t.Value != "":
		v.Get("value").Errorf("Kubernetes takes no value with the operator Exists")
	case t.Operator != "Exists" && t.Key == "":
		v.Errorf("a toleration needs a key, or the operator Exists")
	}
	return t
}
