package profile

import (
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Site is what differs at one of a profile's sites.
type Site struct {
	Name string // in lower case
	Path string
	// Profile is the profile with the site laid over it. It has no sites of its own, and shares what the site leaves
	// alone with the profile, so it must not be modified.
	Profile *Profile
	// Values has the site's own values by add-on, which may be an absent one without a chart. They hold Numerals as
	// Chart.Values does.
	Values map[string]Values
	// Config and Labels are the site's own settings and cluster labels, even where they repeat the profile's. Config has
	// cluster-cidr and service-cidr if the site sets them in either place. The Unset lists have what the site removes.
	Config      rke2.Config
	UnsetConfig []string
	Labels      map[string]string
	UnsetLabels []string
	// SetsRole, SetsRegistries and SetsNetwork say whether the site has a say in rke2.role, rke2.registries and network.
	SetsRole, SetsRegistries, SetsNetwork bool
	// TunesNetwork is SetsNetwork for the keys other than podCIDR and serviceCIDR.
	TunesNetwork bool
	// Warnings leaves out those that Load returned.
	Warnings []Problem
	// Reads lists the host paths of the site and of every file that it names.
	Reads []string
}

// HasSites reports whether nodes need a site file.
func (p *Profile) HasSites() bool { return len(p.SitePaths) > 0 }

// Sites reads the sites one at a time, in a fixed order. A site that is wrong yields an error, and the sequence goes on.
func (p *Profile) Sites() iter.Seq2[*Site, error] {
	return func(yield func(*Site, error) bool) {
		names := distinct{}
		for _, path := range p.siteFiles {
			if !yield(p.loadSite(path, names)) {
				return
			}
		}
	}
}

// siteError starts each line of an error with the site, since the line may point into a file that sites share.
type siteError struct {
	site string
	err  error
}

func (e siteError) Unwrap() error { return e.err }

func (e siteError) Error() string {
	prefix := "site " + e.site + ": "
	return prefix + strings.ReplaceAll(e.err.Error(), "\n", "\n"+prefix)
}

func (p *Profile) loadSite(path string, names distinct) (*Site, error) {
	l := &loader{top: filepath.Dir(p.Path), format: &siteFormat, readable: isSiteFormat}
	s := &Site{Path: path}
	root, err := l.read(path, nil)
	if root != nil {
		l.site(s, p, yamldoc.Root(root, &l.report), names)
	}
	if err == nil {
		err = l.report.Err()
	}
	if err != nil && s.Name == "" {
		return nil, siteError{"in " + path, err}
	} else if err != nil {
		return nil, siteError{s.Name, failure.ForSites(err, s.Name)}
	}
	s.Reads = append(l.reads, path)
	s.Warnings = slices.DeleteFunc(l.report.Warnings(), func(w Problem) bool { return p.warned[w] })
	return s, nil
}

const notASite = "if this file is not a site, move it out of the sites' directory, or start its name with a dot"

// site fills in s. own is the site merged over the files that it extends.
func (l *loader) site(s *Site, p *Profile, own value, names distinct) {
	s.Name = siteName(yamldoc.Root(l.layers[len(l.layers)-1], &l.report), names)
	if !own.IsMap() {
		return
	}
	if !required(own.Get("apiVersion"), "add `apiVersion: "+SiteAPIVersion+"`; "+notASite) && s.Name == "" {
		return
	}
	// Each file is laid over the profile in turn, so that a null in one has the effect that it has under extends.
	merged, allowed := p.root, true
	for _, layer := range l.layers {
		allowed = checkSiteKeys(yamldoc.Root(layer, &l.report), p) && allowed
		merged = layOver(merged, layer)
	}
	if !allowed {
		return
	}
	doc := yamldoc.Root(merged, &l.report)
	s.Profile = new(*p)
	s.Profile.Site = s.Name
	s.Profile.SitePaths, s.Profile.siteFiles, s.Profile.root = nil, nil, merged
	for _, layer := range l.layers {
		s.Profile.Waive = slices.Concat(s.Profile.Waive, waivers(yamldoc.Root(layer, &l.report).Get("waive")))
	}
	s.Profile.readSettings(doc)
	l.siteValues(s, p)
	s.Profile.readInventory(doc)
	checkSameBundle(own, p, s.Profile)
	s.noteOwn(own, p)
}

// siteName takes the name from the site's own file, since a site may extend another.
func siteName(file value, names distinct) string {
	if !file.IsMap() {
		file.Errorf("this is not a site: it has no keys; write `apiVersion: %s` and a name; %s", SiteAPIVersion, notASite)
		return ""
	}
	v := file.Get("name")
	name := strings.ToLower(v.Text())
	if !required(v, "add the site's name, such as `name: berlin`; "+notASite) {
		return ""
	}
	if !namePattern.MatchString(name) {
		v.Errorf("%.80q cannot name a site; use up to 63 letters, digits, -, _ or . that start and end with a letter or digit", v.Text())
		return ""
	}
	names.claim(v, "name", name)
	return name
}

// cidrTwins maps the keys of the network section to RKE2's names for them.
var cidrTwins = map[string]string{"podCIDR": "cluster-cidr", "serviceCIDR": "service-cidr"}

// layOver merges one file of a site over a profile. A network in the file replaces the profile's, whichever of its two
// names each of them uses.
func layOver(profile, layer *yamldoc.Node) *yamldoc.Node {
	site := yamldoc.Root(layer, new(yamldoc.Report))
	for ours, theirs := range cidrTwins {
		if site.Get("network").Has(ours) || site.Get("rke2").Get("config").Has(theirs) {
			profile = profile.Without("network", ours).Without("rke2", "config", theirs)
		}
	}
	return format.Merge(profile, layer.Only("cluster", "rke2", "network"))
}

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
