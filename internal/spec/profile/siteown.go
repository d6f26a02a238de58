package profile

import (
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// mentions reports whether a map sets a key or removes it. An empty map under the key does neither.
func mentions(v value, key string) bool {
	return v.Has(key) && (!v.Get(key).IsMap() || !v.Get(key).IsEmpty())
}

// noteOwn records which parts of the merged profile are the site's, and so must outlast changes to the profile.
func (s *Site) noteOwn(own value, p *Profile) {
	merged, config, network := s.Profile, own.Get("rke2").Get("config"), own.Get("network")
	s.SetsRole = own.Get("rke2").Has("role")
	s.SetsRegistries = mentions(own.Get("rke2"), "registries")
	s.SetsNetwork = mentions(own, "network")
	s.TunesNetwork = s.SetsNetwork && (!network.IsSet() || slices.ContainsFunc(keysOf(network), func(key string) bool {
		return cidrTwins[key] == "" && !strings.HasPrefix(key, "x-") && mentions(network, key)
	}))
	s.Config, s.UnsetConfig = ownEntries(keysOf(config), p.RKE2.Config, merged.RKE2.Config)
	s.UnsetConfig = slices.DeleteFunc(s.UnsetConfig, func(key string) bool { return slices.Contains(networkKeys, key) })
	for ours, theirs := range cidrTwins {
		cidrs := JoinCIDRs(merged.Network.cidrs(ours))
		if network.Has(ours) || config.Has(theirs) || cidrs != JoinCIDRs(p.Network.cidrs(ours)) {
			s.Config[theirs], s.SetsNetwork = rke2.Scalar(cidrs), true
		}
	}
	written := own.Get("cluster").Get("labels")
	keys := slices.AppendSeq(keysOf(written), maps.Keys(labels(written)))
	s.Labels, s.UnsetLabels = ownEntries(keys, p.Cluster.Labels, merged.Cluster.Labels)
}

func keysOf(v value) (keys []string) {
	for key := range v.Pairs() {
		keys = append(keys, key.Raw())
	}
	return keys
}

// ownEntries returns the entries of merged that a site wrote, and the keys that it removed.
func ownEntries[M ~map[string]V, V any](written []string, base, merged M) (set M, unset []string) {
	set = M{}
	for _, key := range written {
		if entry, ok := merged[key]; ok {
			set[key] = entry
		}
	}
	for _, key := range slices.AppendSeq(written, maps.Keys(base)) {
		if _, ok := merged[key]; !ok {
			unset = append(unset, key)
		}
	}
	return set, sortedSet(unset)
}
