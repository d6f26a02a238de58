package sites

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/store"
)

// describeProfile returns what the bundle says about sites. It must not depend on any of them.
func describeProfile(in Input, fleet *addon.Fleet) (*bundle.Sites, error) {
	sections, err := sectionsOf(in)
	if err != nil {
		return nil, err
	}
	described := &bundle.Sites{Sections: sections, Charts: map[string]bundle.SiteChart{}}
	// A finding that is left is one that each site clears or waives, or else the build fails.
	findings := slices.DeleteFunc(addon.Check(in.Profile, in.Lock.RKE2.Version, fleet.Alone), in.Profile.Waives)
	someFail := slices.ContainsFunc(fleet.Fails, func(err error) bool { return err != nil })
	for i, a := range in.Addons {
		isOwn := func(f profile.Finding) bool {
			check, subject, _ := strings.Cut(f.Name, "/")
			// A chart that does not render provides no APIs, which is no fault of those that use them.
			return strings.HasPrefix(subject+"/", a.Name+"/") && (check != "crd" || !someFail)
		}
		switch {
		case a.Absent:
			described.Charts[a.Name] = bundle.SiteChart{Absent: true}
		case a.Chart != nil:
			basis, err := basisOf(*in.Lock.Addon(a.Name).Chart, a.Chart.Values)
			if err != nil {
				return nil, addon.Blame(a.Addon, err)
			}
			described.Charts[a.Name] = bundle.SiteChart{
				Basis: basis, NeedsValues: fleet.Fails[i] != nil || slices.ContainsFunc(findings, isOwn), Missing: fleet.Missing[a.Name],
			}
		}
	}
	return described, nil
}

func digestOf(parts ...any) (store.Digest, error) {
	data, err := json.Marshal(parts)
	return store.BlobOf(data).Digest, err
}

func sectionsOf(in Input) (map[bundle.Section]store.Digest, error) {
	prof, network := in.Profile, in.Profile.Network
	values, err := manifest.NetworkValues(network)
	if err != nil {
		return nil, err
	}
	families := make([]bool, len(network.PodCIDR))
	for i, prefix := range network.PodCIDR {
		families[i] = prefix.Addr().Is4()
	}
	sections := map[bundle.Section]store.Digest{}
	for section, parts := range map[bundle.Section][]any{
		bundle.ClusterSection:    {inventory.Inventory{Server: prof.Cluster.Server, Nodes: prof.Cluster.Nodes, Network: prof.Cluster.Network}},
		bundle.RegistriesSection: {compose.Registries(prof)},
		bundle.NetworkSection:    {network.Provider, families, values, network.Values, addon.NetworkPolicy(network, in.Lock.RKE2.Version)},
	} {
		if sections[section], err = digestOf(parts...); err != nil {
			return nil, err
		}
	}
	return sections, nil
}

func basisOf(pinned lock.Chart, values profile.Values) (store.Digest, error) {
	digests := []store.Digest{pinned.Digest}
	for _, dependency := range pinned.Dependencies {
		digests = append(digests, dependency.Digest)
	}
	return digestOf(digests, imageValues(values))
}

var imageKey = regexp.MustCompile(`(?i)image|tag$|version|repo|registry|digest|variant|flavou?r`)

// imageValues returns the values that may be part of an image's name, so that a change to any other leaves the site
// files alone. If it misses one, a node asks for the very image that it had, and so may refuse a site file needlessly.
func imageValues(values profile.Values) profile.Values {
	kept := profile.Values{}
	for key, value := range values {
		switch inner, isMap := value.(profile.Values); {
		case isMap && !strings.HasSuffix(strings.ToLower(key), "images"):
			if found := imageValues(inner); len(found) > 0 {
				kept[key] = found
			}
		case imageKey.MatchString(key):
			kept[key] = value
		}
	}
	return kept
}
