package addon

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Rendered is what one add-on puts into the cluster. An absent one has no objects, and only the images of its delete hooks.
type Rendered struct {
	airgap.Addon
	// Placed holds the objects of every way in which the cluster may render the add-on, including an upgrade.
	Placed []Placed
	// Skipped are the images of test hooks, which no install runs.
	Skipped []discover.Found
	// Findings are the problems that only rendering reveals.
	Findings []profile.Finding
	Warnings []string
}

// Placed is an object with the namespace that it is created in, if its kind has namespaces.
type Placed struct {
	kube.Object
	In string
}

// place puts the objects that name no namespace into fallback.
func place(objects []kube.Object, fallback string) []Placed {
	placed := make([]Placed, len(objects))
	for i, object := range objects {
		placed[i] = Placed{object, cmp.Or(object.Namespace(), fallback, "default")}
	}
	return placed
}

// clusterAPIs is what the cluster serves before any add-on is installed.
func clusterAPIs(prof *profile.Profile, version rke2.Version) kube.APIs {
	names := rke2.PackagedAPIs(version.PackagedCharts(prof.ServerConfig(version)))
	for _, a := range prof.Addons {
		names = append(names, a.APIVersions...)
	}
	return kube.Builtin(version.Minor).WithNames(names...)
}

// renderer renders one chart repeatedly, and parses each distinct output file only once.
type renderer struct {
	chart   *chart.Chart
	release chart.Release
	parsed  map[chart.File][]kube.Object
	// seen holds the objects of every render that succeeded.
	seen   []kube.Object
	placed []Placed
	// succeeded lists the releases of those renders.
	succeeded []chart.Release

	output  chart.Rendered // of the last render
	crds    []kube.Object  // of its crds/
	objects []kube.Object
	err     error
}

func newRenderer(c *chart.Chart, release chart.Release) *renderer {
	return &renderer{chart: c, release: release, parsed: map[chart.File][]kube.Object{}}
}

func (r *renderer) parse(files []chart.File) ([]kube.Object, error) {
	var all []kube.Object
	for _, file := range files {
		objects, done := r.parsed[file]
		if !done {
			var err error
			if objects, err = kube.Parse(file.Path, []byte(file.Content)); err != nil {
				return nil, err
			}
			r.parsed[file], r.seen = objects, append(r.seen, objects...)
			r.placed = append(r.placed, place(objects, r.release.Namespace)...)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// render renders an install against apis plus the chart's crds/, as Helm does, unless the last render used the same.
func (r *renderer) render(apis kube.APIs) (changed bool) {
	files, err := r.chart.CRDs(r.release.Values)
	var crds []kube.Object
	if err == nil {
		crds, err = r.parse(files)
	}
	names := apis.With(crds).Names()
	if slices.Equal(names, r.release.APIVersions) {
		return false
	}
	r.release.APIVersions, r.crds, r.objects, r.err = names, crds, crds, err
	if r.err == nil {
		r.output, r.err = r.chart.Render(r.release)
	}
	if r.err == nil {
		r.succeeded = append(r.succeeded, r.release)
		r.objects, r.err = r.parse(r.output.Files)
	}
	return true
}

// templated returns the objects of the last render that are not from crds/.
func (r *renderer) templated() []kube.Object {
	return slices.DeleteFunc(slices.Clone(r.objects), func(o kube.Object) bool {
		return slices.ContainsFunc(r.crds, func(crd kube.Object) bool { return crd.Origin == o.Origin })
	})
}

// tryUpgrade adds the objects that only an upgrade renders. Errors are ignored, because a chart that looks up the
// Secrets of its first install fails here but works at the site.
func (r *renderer) tryUpgrade(apis kube.APIs) {
	release := r.release
	release.Upgrade, release.APIVersions = true, apis.Names()
	if output, err := r.chart.Render(release); err == nil {
		r.succeeded = append(r.succeeded, release)
		_, _ = r.parse(output.Files)
	}
}

// Render returns what each add-on puts into the cluster. RKE2 installs charts concurrently, so a chart may be rendered
// before or after another's CRDs exist. It must render with them, and gets the images of both cases. Render also lifts
// the CRDs out of oversized charts in addons, so it must be called before Files.
func Render(prof *profile.Profile, version rke2.Version, addons []Addon) ([]Rendered, error) {
	base := clusterAPIs(prof, version)
	renderers := make([]*renderer, len(addons))
	for i, a := range addons {
		if a.chart == nil {
			renderers[i] = &renderer{objects: a.objects, seen: a.objects, placed: place(a.objects, a.Namespace)}
		} else {
			renderers[i] = newRenderer(a.chart, chart.Release{
				Name: a.Name, Namespace: a.Namespace, Values: a.Chart.Values, Lookup: a.Chart.Lookup, KubeVersion: version.Kubernetes(),
			})
			renderers[i].render(base)
		}
	}
	// seenBy returns the APIs that viewer sees, except those that skipped provides. Only an absent add-on sees the APIs
	// of other absent ones, because it was installed alongside them.
	seenBy := func(viewer Addon, skipped *renderer) kube.APIs {
		var objects []kube.Object
		for i, r := range renderers {
			if r != skipped && (viewer.Absent || !addons[i].Absent) {
				objects = append(objects, r.objects...)
			}
		}
		return base.With(objects)
	}
	// Charts may depend on each other's APIs in a chain, and each round resolves at least one more link of it.
	for round, changed := 0, true; changed && round < len(addons); round++ {
		changed = false
		for i, r := range renderers {
			changed = r.chart != nil && r.render(seenBy(addons[i], r)) || changed
		}
	}

	for i, r := range renderers {
		r.expand(version, seenBy(addons[i], nil))
	}

	rendered := make([]Rendered, len(addons))
	policies := policiesOf(prof, version, addons)
	var errs []error
	for i, r := range renderers {
		a := addons[i]
		var err error
		if a.Absent {
			rendered[i], err = r.finishAbsent(a, addons, seenBy(a, nil))
		} else {
			rendered[i], err = r.finish(&addons[i], seenBy(a, nil))
		}
		objects := rendered[i].Objects
		rendered[i].Findings = slices.Concat(rendered[i].Findings, policies.check(a.Addon, objects), checkHelm3(version, addons[i], objects))
		errs = append(errs, Blame(a.Addon, err))
	}
	if err := errors.Join(errs...); err != nil {
		return rendered, err
	}
	addOperatorImages(prof, rendered)
	return rendered, checkLifts(addons, renderers, rendered)
}

func (r *renderer) finish(a *Addon, apis kube.APIs) (Rendered, error) {
	out := Rendered{Addon: airgap.Addon{Name: a.Name, Objects: r.objects}, Placed: r.placed}
	if r.err != nil {
		return out, r.err
	}
	if r.chart != nil {
		r.tryUpgrade(apis)
		if err := r.fit(a); err != nil {
			return out, err
		}
	}
	result, err := discover.Objects(r.seen)
	out.Images, out.Skipped = result.Found, result.Skipped
	for _, chartName := range slices.Sorted(maps.Keys(r.output.Annotations)) {
		out.Images = append(out.Images, discover.Annotations(chartName, r.output.Annotations[chartName])...)
	}
	return out, err
}
