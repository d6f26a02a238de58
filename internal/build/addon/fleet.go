package addon

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/podsecurity"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Fleet renders the add-ons of a profile for one site after another. Sites share whatever has the same inputs.
type Fleet struct {
	// Alone is what the add-ons come to with the profile's values alone. One that Fails has no objects, and only the
	// images that do not depend on the values which it lacks.
	Alone []Rendered
	// Missing has the paths of those values by add-on, as far as they can be told.
	Missing map[string][]string
	// Fails has the reason why each add-on cannot be installed with those values, or nil.
	Fails []error

	prof    *profile.Profile
	version rke2.Version
	addons  []Addon
	labels  podsecurity.Labels
	memo    *memo
}

// NewFleet is Render for a profile with sites, whose charts may need values that only the sites give.
func NewFleet(ctx context.Context, prof *profile.Profile, version rke2.Version, addons []Addon) (_ *Fleet, err error) {
	f := &Fleet{Missing: map[string][]string{}, prof: prof, version: version, addons: addons, memo: &memo{entries: map[memoKey]*memoEntry{}}}
	defer f.memo.trim()
	c := newCluster(ctx, prof, version, addons, f.memo)
	if f.Alone, f.Fails, err = c.render(ctx, addons); err != nil {
		return nil, err
	}
	for i, n := range c.roots {
		a := &addons[i]
		if f.Fails[i] == nil {
			continue
		}
		f.Alone[i] = Rendered{Addon: airgap.Addon{Name: a.Name}, Warnings: f.Alone[i].Warnings}
		if a.chart == nil || a.Absent {
			continue
		}
		if n.err != nil {
			f.Alone[i].Images, f.Missing[a.Name] = n.sketch()
		}
		if !a.LiftsCRDs() {
			// A chart's files alone may be too large. The sites report it if lifting the CRDs does not help.
			_ = n.fit(a)
		}
	}
	if err := c.complete(addons, f.Alone); err != nil {
		return nil, err
	}
	f.labels, err = labelsFrom(addons, f.Alone)
	return f, err
}

// sketch returns the images that a chart has whatever the values that it lacks may be, and the paths of those values.
// Such images are the profile's, so a site file does not list them, and outlasts a change to them.
func (n *node) sketch() (images []discover.Found, missing []string) {
	imagesOf := func(sketch chart.Sketch) []discover.Found {
		// What a stand-in spoils is left out, and each site reports its own errors.
		objects, _ := newRenderer(n.chart, n.release).parse(sketch.Files)
		result, _ := discover.Objects(objects)
		return result.Found
	}
	one, inOther := n.chart.Sketch(n.release, "one"), map[string]bool{}
	for _, found := range imagesOf(n.chart.Sketch(n.release, "two")) {
		inOther[found.Ref] = true
	}
	return slices.DeleteFunc(imagesOf(one), func(found discover.Found) bool { return !inOther[found.Ref] }), one.Missing
}

// Renders counts the times that the templates of a chart have run.
func (f *Fleet) Renders() int { return f.memo.renders }

// Site is the add-ons with one site's values.
type Site struct {
	// Profile is the site's, with exactly the values that a node arrives at.
	Profile *profile.Profile
	Addons  []Addon
	// Values holds the site's own values by add-on, in the form in which they are delivered.
	Values   map[string]profile.Values
	Warnings []string

	// Render sets these. Named lists by add-on the images whose tag or digest the site's values give.
	Rendered []Rendered
	Named    map[string][]string
}

// Tailor lays a site's own values over the add-ons. merged is the profile with the site laid over it.
func (f *Fleet) Tailor(merged *profile.Profile, values map[string]profile.Values) *Site {
	prof := *merged
	prof.Images, prof.Addons = f.prof.Images, make([]profile.Addon, len(f.addons))
	s := &Site{Profile: &prof, Addons: slices.Clone(f.addons), Values: map[string]profile.Values{}}
	for i := range s.Addons {
		a := &s.Addons[i]
		a.atSite = true
		if own := values[a.Name]; len(own) > 0 {
			s.Values[a.Name], a.At = own, merged.Addons[i].At
			if a.chart != nil {
				s.settle(a, f.prof.Addons[i].Chart.Values)
			}
		}
		prof.Addons[i] = a.Addon
	}
	return s
}

// settle merges the site's values into those of a. written is the profile's values before they were settled.
func (s *Site) settle(a *Addon, written profile.Values) {
	if own := s.Values[a.Name]; hasNumeral(own) {
		merged := a.Addon
		merged.Chart = &profile.Chart{Values: kube.MergeValues(written, own)}
		settled, _ := a.chart.Settle(merged.Chart.Values)
		s.Values[a.Name], s.Warnings = restrict(settled, own), append(s.Warnings, textWarnings(merged, a.chart)...)
	}
	tailored := *a.Chart
	tailored.Values = kube.MergeValues(tailored.Values, s.Values[a.Name])
	a.Chart = &tailored
}

// Render renders the site's add-ons, and checks that the bundle's files can deliver them.
func (f *Fleet) Render(ctx context.Context, s *Site) error {
	defer f.memo.trim()
	c := newCluster(ctx, s.Profile, f.version, s.Addons, f.memo)
	rendered, failures, err := c.render(ctx, s.Addons)
	if err := cmp.Or(err, errors.Join(failures...)); err != nil {
		return err
	}
	s.Rendered, s.Named = rendered, map[string][]string{}
	errs := []error{c.complete(s.Addons, rendered), f.checkLabels(s), f.checkSecretNamespaces(ctx, s)}
	for i, a := range s.Addons {
		if own := s.Values[a.Name]; own != nil && a.chart != nil && !a.Absent {
			_, err := a.content(f.version, kube.APIs{})
			errs, s.Named[a.Name] = append(errs, Blame(a.Addon, err)), c.roots[i].named(own, rendered[i].Uses())
		}
	}
	return errors.Join(errs...)
}
