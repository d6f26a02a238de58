package profile

import (
	"maps"
	"net/netip"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// ServerConfig returns a server's config.yaml under the given release.
func (p *Profile) ServerConfig(version rke2.Version) rke2.Config {
	config := rke2.Config{}
	maps.Copy(config, p.RKE2.Config)
	config["cni"] = rke2.Scalar(string(p.Network.Provider))
	if p.Network.Multus {
		config["cni"] = rke2.List("multus", string(p.Network.Provider))
	}
	config["cluster-cidr"] = rke2.Scalar(JoinCIDRs(p.Network.PodCIDR))
	config["service-cidr"] = rke2.Scalar(JoinCIDRs(p.Network.ServiceCIDR))
	version.PinIngress(config)
	return config
}

// JoinCIDRs spells networks as RKE2 takes them.
func JoinCIDRs(prefixes []netip.Prefix) string {
	texts := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ",")
}
