package addon

import (
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// cluster renders the add-ons together, because each may give the others APIs, HelmChartConfigs and Secrets.
type cluster struct {
	prof    *profile.Profile
	version rke2.Version
	// roots has a node for each add-on.
	roots []*node
}

func newCluster(ctx context.Context, prof *profile.Profile, version rke2.Version, addons []Addon, shared *memo) *cluster {
	c := &cluster{prof: prof, version: version}
	for i, a := range addons {
		r := newRenderer(a.chart, chart.Release{Name: a.Name, Namespace: a.Namespace, KubeVersion: version.Kubernetes(), Run: chart.NewRun(ctx)})
		r.memo = shared
		if a.chart == nil {
			r.objects, r.placed = a.objects, place(a.objects, a.Namespace)
		} else {
			r.release.Lookup = a.Chart.Lookup
		}
		c.roots = append(c.roots, &node{renderer: r, addon: &addons[i]})
	}
	return c
}

// view is the cluster as some add-ons see it.
type view struct {
	sources
	roots     []*node
	resources []resource
	// base is what the cluster serves without the add-ons' objects, and switchedOff is what values keep out of that.
	base        kube.APIs
	switchedOff []rke2.PackagedAPI
}

// view returns the cluster as the last renders leave it. Only an absent add-on sees other absent ones, because it was
// installed alongside them.
func (c *cluster) view(withAbsent bool) view {
	v := view{roots: slices.DeleteFunc(slices.Clone(c.roots), func(n *node) bool { return n.addon.Absent && !withAbsent })}
	for _, root := range v.roots {
		for n := range root.all {
			v.resources = append(v.resources, n.resources()...)
		}
	}
	v.sources = sourcesOf(c.prof, c.version, v.resources)
	v.base, v.switchedOff = tunedAPIs(c.prof, v.sources, v.resources)
	return v
}

// apis returns the APIs of the cluster, except those that skipped and the charts inside it provide.
func (v view) apis(skipped *node) kube.APIs {
	var objects []kube.Object
	var collect func(nodes []*node)
	collect = func(nodes []*node) {
		for _, n := range nodes {
			if n != skipped {
				objects = append(objects, n.objects...)
				collect(n.inner)
			}
		}
	}
	collect(v.roots)
	return v.base.With(objects)
}

// settle renders every chart until none changes, and then adds the other renders that the cluster may make.
func (c *cluster) settle() {
	// Charts may depend on each other in a chain. One link of it takes a round for its APIs and one for its values.
	for round, changed := 0, true; changed && round <= 2*c.size(); round++ {
		changed = false
		c.visit(func(v view, root *node, budget *int) { changed = v.update(root, budget) || changed })
	}
	c.visit(view.addVariants)
}

// runaways returns an error for each add-on with a render that did not end, even one whose other errors are ignored.
func (c *cluster) runaways() error {
	var errs []error
	for _, root := range c.roots {
		errs = append(errs, Blame(root.addon.Addon, root.release.Run.Err()))
	}
	return errors.Join(errs...)
}

func (c *cluster) size() (nodes int) {
	for _, root := range c.roots {
		for range root.all {
			nodes++
		}
	}
	return nodes
}

// visit calls f for each add-on, with its view of the cluster and its own budget of inline charts.
func (c *cluster) visit(f func(v view, root *node, budget *int)) {
	views := map[bool]view{false: c.view(false), true: c.view(true)}
	for _, root := range c.roots {
		f(views[root.addon.Absent], root, new(maxInlineCharts))
	}
}

// update renders n and the charts inside it again, if their values or the APIs have changed.
func (v view) update(n *node, budget *int) (changed bool) {
	if n.chart != nil {
		// In the first round, the add-ons further down have not been rendered yet, so their APIs are unknown.
		isFirstRound := n.depth == 0 && n.release.APIVersions == nil
		if n.configure(v.valuesOf(n)) {
			// The chart may be installed before any other add-on.
			changed = n.render(v.base)
		}
		if !isFirstRound {
			changed = n.render(v.apis(n)) || changed
		}
	}
	n.inner, n.expandErr = n.nodesFor(n.resources(), v.version, budget)
	for _, inner := range n.inner {
		changed = v.update(inner, budget) || changed
	}
	return changed
}

func (v view) valuesOf(n *node) given {
	if n.depth == 0 {
		return v.forAddon(n.addon.Addon)
	}
	return v.forHelmChart(n.helmChart)
}

// addVariants renders n as an upgrade, and renders the inline charts that only its other renders have.
func (v view) addVariants(n *node, budget *int) {
	if n.chart != nil && n.err == nil {
		n.tryUpgrade(v.apis(nil))
		// An error is ignored, as it is for those renders themselves.
		every, _ := n.nodesFor(n.asResources(n.placed), v.version, budget)
		n.former = slices.DeleteFunc(every, func(other *node) bool { return slices.Contains(n.inner, other) })
		for _, former := range n.former {
			v.update(former, budget)
		}
	}
	for _, inner := range n.inner {
		v.addVariants(inner, budget)
	}
}
