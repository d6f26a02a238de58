package addon

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
)

// renderer renders one chart repeatedly, and parses each distinct output file only once. For an add-on of plain
// manifests it has no chart, and only holds the objects.
type renderer struct {
	chart   *chart.Chart
	release chart.Release
	given   given // where the release's values came from
	memo    *memo // nil unless the profile has sites

	parsed map[chart.File][]kube.Object
	// seen holds the objects of every render with the final values that succeeded.
	seen   []kube.Object
	placed []Placed
	// succeeded lists the releases of those renders.
	succeeded []chart.Release
	// earlyHooks are the install hooks that run before a HelmChartConfig from another chart's templates arrives.
	earlyHooks []kube.Object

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
			if objects, err = r.memo.parse(file); err != nil {
				return nil, err
			}
			r.parsed[file], r.seen = objects, append(r.seen, objects...)
			r.placed = append(r.placed, place(objects, r.release.Namespace)...)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func parseFile(file chart.File) ([]kube.Object, error) {
	objects, err := kube.Parse(file.Path, file.Manifest())
	return slices.DeleteFunc(objects, func(o kube.Object) bool {
		annotations, _ := o.Get("metadata", "annotations").(kube.Fields)
		return file.Skips(annotations) && !discover.IsTestHook(o)
	}), err
}

// configure sets the chart's values. If they are new, it forgets the earlier renders, which the cluster does not keep.
func (r *renderer) configure(g given) (changed bool) {
	if r.release.APIVersions != nil && reflect.DeepEqual(g, r.given) {
		return false
	}
	if g.late && !r.given.late && !r.given.secret {
		r.earlyHooks = slices.DeleteFunc(slices.Clone(r.seen), func(o kube.Object) bool { return !isInstallHook(o) || badImage(o) != nil })
	}
	r.given, r.release.Values, r.release.Set, r.release.APIVersions = g, g.values, g.set, nil
	if !g.mayMiss {
		r.parsed, r.seen, r.placed, r.succeeded, r.output = map[chart.File][]kube.Object{}, nil, nil, nil, chart.Rendered{}
	}
	return true
}

var installEvent = regexp.MustCompile(`(?i)\b(pre|post)-install\b`)

func isInstallHook(o kube.Object) bool {
	return installEvent.MatchString(o.Text("metadata", "annotations", "helm.sh/hook"))
}

// render renders an install against apis plus the chart's crds/, as Helm does, unless the last render used the same.
func (r *renderer) render(apis kube.APIs) (changed bool) {
	files, err := r.memo.crds(r.chart, r.release)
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
		r.output, r.err = r.memo.render(r.chart, r.release)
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
	if output, err := r.memo.render(r.chart, release); err == nil {
		r.succeeded = append(r.succeeded, release)
		_, _ = r.parse(output.Files)
	}
}

// failure returns why the chart cannot be installed, in words that quote no value from a Secret.
func (r *renderer) failure() error {
	if !r.given.secret {
		return r.err
	}
	err := r.errorOrBadImage()
	if err == nil {
		return nil
	}
	// An error that also occurs without the Secret's values cannot quote them.
	public := newRenderer(r.chart, r.release)
	public.release.Values, public.release.Set, public.release.APIVersions = r.given.public, r.given.publicSet, nil
	public.render(kube.APIs{}.WithNames(r.release.APIVersions...))
	if other := public.errorOrBadImage(); other != nil && other.Error() == err.Error() {
		return err
	}
	problem := "does not render"
	if r.err == nil {
		problem = "names an image that is not valid"
	} else if match := templatePosition.FindStringSubmatch(err.Error()); match != nil {
		problem += " at " + match[1]
	}
	return fmt.Errorf("%s %s with values from a Secret, which the cause may quote, so it is not shown; "+
		"run `helm template` with those values to see it", r.chart, problem)
}

// templatePosition matches the start of the error of a template, up to its file and line.
var templatePosition = regexp.MustCompile(`^[^:]+: cannot be rendered: (?:\w+ error at \(|template: )?([\w./-]+:\d+)`)

func (r *renderer) errorOrBadImage() error {
	if r.err != nil {
		return r.err
	}
	return badImage(r.seen...)
}

func badImage(objects ...kube.Object) error {
	_, err := discover.Objects(objects)
	return err
}
