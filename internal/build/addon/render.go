package addon

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/airgap"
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

	// installed holds the objects of the last render, which is with every add-on's APIs and values.
	installed []resource
	// deleteHooks holds what uninstalling an absent add-on creates.
	deleteHooks []Placed
	// memo is nil unless the profile has sites.
	memo *memo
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

func objectsOf(placed []Placed) []kube.Object {
	objects := make([]kube.Object, len(placed))
	for i, p := range placed {
		objects[i] = p.Object
	}
	return objects
}

// Render returns what each add-on puts into the cluster. RKE2 installs charts concurrently, so a chart may be rendered
// before or after another's CRDs exist. It must render with them, and gets the images of both cases. Render also lifts
// the CRDs out of oversized charts in addons, so it must be called before Files.
func Render(ctx context.Context, prof *profile.Profile, version rke2.Version, addons []Addon) ([]Rendered, error) {
	c := newCluster(ctx, prof, version, addons, nil)
	rendered, failures, err := c.render(ctx, addons)
	if err := cmp.Or(err, errors.Join(failures...)); err != nil {
		return rendered, err
	}
	return rendered, c.complete(addons, rendered)
}

// render returns each add-on with the reason why it cannot be installed, if there is one.
func (c *cluster) render(ctx context.Context, addons []Addon) (rendered []Rendered, failures []error, _ error) {
	c.settle()
	if err := cmp.Or(ctx.Err(), c.runaways()); err != nil {
		return nil, nil, err
	}

	prof, version := c.prof, c.version
	present := c.view(false)
	policies, values := policiesOf(prof, version, addons), newValuesCheck(prof, version, present.resources)
	apis := present.apis(nil)
	rendered = make([]Rendered, len(addons))
	for i, n := range c.roots {
		a, out := &addons[i], &rendered[i]
		var err error
		if a.Absent {
			*out, err = n.finishAbsent(*a, addons)
		} else {
			*out, err = n.finish(a)
			out.Warnings = textWarnings(prof.Addons[i], a.chart)
			err = errors.Join(values.check(out), a.withExampleHint(err))
			checkSwitchedOff(out, present.switchedOff, apis)
		}
		out.Findings = slices.Concat(out.Findings, policies.check(out.installed), checkHelm3(version, *a, out.Objects))
		failures = append(failures, Blame(a.Addon, err))
	}
	return rendered, failures, nil
}

// complete does the steps that need every add-on rendered.
func (c *cluster) complete(addons []Addon, rendered []Rendered) error {
	addOperatorImages(c.prof, rendered)
	return checkLifts(addons, c.roots, rendered)
}

// finish collects the objects and images of an add-on, with those of the charts inside it.
func (n *node) finish(a *Addon) (Rendered, error) {
	out := Rendered{Addon: airgap.Addon{Name: a.Name}, Placed: n.everPlaced(), memo: n.memo}
	for each := range n.all {
		out.Objects, out.installed = append(out.Objects, each.objects...), append(out.installed, each.resources()...)
	}
	if err := n.failures(); err != nil {
		return out, err
	}
	n.checkUnrendered(&out)
	if n.chart != nil {
		if err := n.fit(a); err != nil {
			return out, err
		}
	}
	objects := objectsOf(out.Placed)
	for each := range n.all {
		objects = append(objects, each.earlyHooks...)
	}
	result, err := n.memo.discover(objects)
	out.Images, out.Skipped = result.Found, result.Skipped
	for _, chartName := range slices.Sorted(maps.Keys(n.output.Annotations)) {
		out.Images = append(out.Images, discover.Annotations(chartName, n.output.Annotations[chartName])...)
	}
	return out, err
}
