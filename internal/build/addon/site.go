package addon

import (
	"slices"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// siteOf gathers what the profile says about the site.
func siteOf(prof *profile.Profile, version rke2.Version) airgap.Site {
	config, registries := prof.RKE2.Config, prof.RKE2.Registries
	site := airgap.Site{
		APIs: clusterAPIs(prof, version),
		Serves: func(image string) bool {
			ref, err := imageref.Parse(image)
			return err == nil && registries.Serves(ref.Registry)
		},
		Hosts:    []string{prof.Cluster.Server, config.Last("server"), config.Last("system-default-registry")},
		Networks: slices.Concat(prof.Network.PodCIDR, prof.Network.ServiceCIDR),
		Domain:   config.Last("cluster-domain"),
	}
	site.Hosts = slices.Concat(site.Hosts, config["tls-san"].Fields(), config["tls-san+"].Fields())
	for _, mirror := range registries.Mirrors {
		site.Hosts = append(site.Hosts, mirror.Endpoint...)
	}
	for host := range registries.Configs {
		// A registry that has a mirror is elsewhere.
		if len(registries.Mirrors[host].Endpoint) == 0 {
			site.Hosts = append(site.Hosts, host)
		}
	}
	for _, node := range prof.Cluster.Nodes {
		site.Hosts, site.Networks = append(site.Hosts, node.Name), append(site.Networks, node.Addresses()...)
		site.Hosts = append(site.Hosts, node.OwnHosts()...)
	}
	for _, network := range prof.Cluster.Networks() {
		site.Networks = append(site.Networks, network.Addresses()...)
	}
	return site
}
