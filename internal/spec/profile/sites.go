package profile

import (
	"cmp"
	"iter"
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
	site *Site
	err  error
}

func (e siteError) Unwrap() error { return e.err }

func (e siteError) Error() string {
	lines := strings.Split(e.err.Error(), "\n")
	for i, line := range lines {
		if e.site.Name != "" || !strings.HasPrefix(line, e.site.Path+":") {
			lines[i] = "site " + cmp.Or(e.site.Name, e.site.Path) + ": " + line
		}
	}
	return strings.Join(lines, "\n")
}

func (p *Profile) loadSite(path string, names distinct) (*Site, error) {
	l := &loader{top: filepath.Dir(p.Path), format: &siteFormat, readable: isSiteFormat}
	s := &Site{Path: path}
	root, err := l.read(Path{Host: path}, nil)
	if root != nil {
		l.site(s, p, yamldoc.Root(root, &l.report), names)
	} else if file, ok := peek(path); ok && namePattern.MatchString(strings.ToLower(file.Get("name").Text())) {
		s.Name = strings.ToLower(file.Get("name").Text())
	}
	if err == nil {
		err = l.report.Err()
	}
	if err != nil && s.Name != "" {
		err = failure.ForSites(err, s.Name)
	}
	if err != nil {
		return nil, siteError{s, err}
	}
	s.Reads = slices.Concat(l.reads, []string{path})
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
