package rke2

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/pkg/layout"
)

// InjectAnnotation on a HelmChart says whether RKE2 writes the cluster's settings into its spec.set.
const InjectAnnotation = "rke2.cattle.io/inject-cluster-config"

// primeRegistry is the default registry of a cluster with the prime setting.
const primeRegistry = "registry.rancher.com"

// Injects reports whether RKE2 rewrites a HelmChart in its manifests directory, given the text of its InjectAnnotation.
func (v Version) Injects(annotation string) bool {
	wanted, err := strconv.ParseBool(annotation)
	if err == nil && v.since(era{{27, 15}, {28, 11}, {29, 6}, {30, 2}}...) {
		return wanted
	}
	return v.Minor < 36
}

func (v Version) knowsPrime() bool {
	if v.Minor == 32 {
		// This series gained it in a second release of its last patch.
		return v.Compare(Version{Major: 1, Minor: 32, Patch: 13, Release: 2}) >= 0
	}
	return v.since(era{{33, 10}, {34, 6}, {35, 3}}...)
}

// IsPrime reports whether RKE2's charts choose the images of Rancher Prime with this server configuration.
func (v Version) IsPrime(server Config) bool { return v.knowsPrime() && server.IsOn("prime") }

// DefaultRegistry returns the registry that RKE2 asks charts to use, or "". RKE2 also gives every image that it imports
// a second name in that registry.
func (v Version) DefaultRegistry(server Config) string {
	registry := server.Last("system-default-registry")
	if registry == "" && v.IsPrime(server) {
		return primeRegistry
	}
	return registry
}

// InjectedValues returns the entries of spec.set that RKE2 writes into a HelmChart. It writes an empty one only in
// place of an entry that the HelmChart has.
func (v Version) InjectedValues(server Config) map[string]string {
	pods, registry := server.Appended("cluster-cidr"), v.DefaultRegistry(server)
	ofFamily := func(v6 bool) string {
		other := func(cidr string) bool { return strings.Contains(cidr, ":") != v6 }
		return strings.Join(slices.DeleteFunc(slices.Clone(pods), other), ",")
	}
	values := map[string]string{
		"global.clusterCIDR":                  strings.Join(pods, ","),
		"global.clusterCIDRv4":                ofFamily(false),
		"global.clusterCIDRv6":                ofFamily(true),
		"global.serviceCIDR":                  strings.Join(server.Appended("service-cidr"), ","),
		"global.clusterDNS":                   strings.Join(server.clusterDNS(), ","),
		"global.clusterDomain":                cmp.Or(server.Last("cluster-domain"), "cluster.local"),
		"global.rke2DataDir":                  cmp.Or(server.Last("data-dir"), layout.DataDir),
		"global.systemDefaultRegistry":        registry,
		"global.cattle.systemDefaultRegistry": registry,
	}
	if v.since(era{{27, 16}, {28, 12}, {29, 7}, {30, 3}}...) {
		values["global.systemDefaultIngressClass"] = append(server.Appended(ingressKey), v.DefaultIngress())[0]
	}
	if v.knowsPrime() {
		values["global.prime.enabled"] = strconv.FormatBool(v.IsPrime(server))
	}
	return values
}

// clusterDNS returns the cluster-dns setting, whose default is the tenth address of each service network.
func (c Config) clusterDNS() []string {
	addresses := c.Appended("cluster-dns")
	if len(addresses) > 0 {
		return addresses
	}
	for _, cidr := range c.Appended("service-cidr") {
		// The profile has validated the networks.
		network, _ := netip.ParsePrefix(cidr)
		address := network.Masked().Addr()
		for range 10 {
			address = address.Next()
		}
		addresses = append(addresses, address.String())
	}
	return addresses
}
