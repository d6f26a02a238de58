package osimage

import (
	"errors"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/spec/profile"
)

// checkNetworkModules refuses a kernel that could not make the bonds or VLANs of some node, at any site.
func checkNetworkModules(p *profile.Profile, kern *kernel.Kernel) error {
	neededBy := map[string]string{}
	note := func(who string, p *profile.Profile) {
		for _, network := range p.Cluster.Networks() {
			for _, module := range network.Modules() {
				if neededBy[module] == "" {
					neededBy[module] = who
				}
			}
		}
	}
	if !p.HasSites() {
		note("the profile", p)
	}
	for s, err := range p.Sites() {
		if err != nil {
			return err
		}
		note("the site "+s.Name, s.Profile)
	}
	lacking, err := kern.Lacks(slices.Sorted(maps.Keys(neededBy)))
	for _, module := range lacking {
		err = errors.Join(err, failure.Input.Errorf("the base's kernel %s has no module %s, which a node's network in %s needs; "+
			"add the package that has it, and run `depmod %[1]s` in the base", kern.Version, module, neededBy[module]))
	}
	return err
}
