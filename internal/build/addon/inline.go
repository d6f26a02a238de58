package addon

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Limits on the charts that HelmChart resources hold within one add-on.
const (
	maxInlineDepth  = 5
	maxInlineCharts = 256
)

func isInlineChart(o kube.Object) bool {
	return isHelmChart(o) && o.Text("spec", "chartContent") != ""
}

// inlineRenderer returns a renderer for a HelmChart's chartContent. It has no values yet.
func inlineRenderer(run *chart.Run, shared *memo, helmChart Placed, version rke2.Version) (*renderer, error) {
	content := helmChart.Text("spec", "chartContent")
	loaded, err := remember(shared, memoKey{step: "load", input: content}, func() (*chart.Chart, int, error) {
		archive, err := base64.StdEncoding.DecodeString(content)
		if err != nil {
			return nil, 0, err
		}
		loaded, err := chart.Load(archive)
		return loaded, parsedCost * len(content), err
	})
	if err != nil {
		return nil, fmt.Errorf("chartContent: %w", err)
	}
	r := newRenderer(loaded, chart.Release{Name: helmChart.Name(), Namespace: targetNamespace(helmChart), KubeVersion: version.Kubernetes(), Run: run})
	r.memo = shared
	return r, nil
}

// node is an add-on, or a chart that a HelmChart among the objects of another node holds.
type node struct {
	*renderer
	addon *Addon
	// helmChart is the resource that holds the chart, and depth counts such resources. Both are zero for an add-on.
	helmChart resource
	depth     int
	// inner are the charts of the last render. former are those that only another render with the same values has.
	inner, former []*node
	// expandErr is why some inner charts are missing.
	expandErr error
}

// all yields the node and, depth first, the charts inside it.
func (n *node) all(yield func(*node) bool) { n.walk(yield) }

func (n *node) walk(yield func(*node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.inner, func(inner *node) bool { return !inner.walk(yield) })
}

// resources returns the objects of the node's last render.
func (n *node) resources() []resource { return n.asResources(place(n.objects, n.release.Namespace)) }

func (n *node) asResources(placed []Placed) []resource {
	resources := make([]resource, len(placed))
	for i, p := range placed {
		resources[i] = resource{Placed: p, owner: n.addon.Name, templated: n.chart != nil, secret: n.given.secret}
	}
	return resources
}

// nodesFor returns a node for each inline chart among resources, and reuses those of n.inner that are unchanged. Each
// takes one from budget.
func (n *node) nodesFor(resources []resource, version rke2.Version, budget *int) (nodes []*node, err error) {
	for _, r := range resources {
		same := func(other *node) bool { return reflect.DeepEqual(other.helmChart, r) }
		if !isInlineChart(r.Object) || discover.IsTestHook(r.Object) || slices.ContainsFunc(nodes, same) {
			continue
		}
		*budget--
		if n.depth == maxInlineDepth || *budget < 0 {
			return nil, fmt.Errorf("%s is past the limit of %d levels of HelmCharts within charts, or of %d in one add-on; make some of them add-ons",
				r, maxInlineDepth, maxInlineCharts)
		}
		if i := slices.IndexFunc(n.inner, same); i >= 0 {
			nodes = append(nodes, n.inner[i])
			continue
		}
		inner, err := inlineRenderer(n.release.Run, n.memo, r.Placed, version)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r, err)
		}
		nodes = append(nodes, &node{renderer: inner, addon: n.addon, helmChart: r, depth: n.depth + 1})
	}
	return nodes, nil
}

// failures returns why the node's chart, or one inside it, cannot be installed.
func (n *node) failures() error {
	own := n.failure()
	// A chart may well need the values that are unknown, which checkUnrendered reports.
	if n.given.incomplete && n.err != nil {
		own = nil
	}
	errs := []error{cmp.Or(own, n.expandErr)}
	for _, inner := range n.inner {
		if err := inner.failures(); err != nil {
			// One is enough, since a chart that contains itself fails at every branch.
			errs = append(errs, fmt.Errorf("%s: %w", inner.helmChart, err))
			break
		}
	}
	return errors.Join(errs...)
}

// checkUnrendered adds a finding for each chart that does not render without values that the build does not have.
func (n *node) checkUnrendered(out *Rendered) {
	for each := range n.all {
		if !each.given.incomplete || each.err == nil {
			continue
		}
		name := cmp.Or(each.helmChart.Name(), n.addon.Name)
		cause, _, _ := strings.Cut(each.failure().Error(), "\n")
		out.Findings = append(out.Findings, profile.Finding{
			Name: fmt.Sprintf("unrendered/%s/HelmChart/%s", n.addon.Name, name),
			Message: fmt.Sprintf("add-on %s: HelmChart/%s does not render without the Secret that it waits for, so none of its images are bundled (%s); "+
				"give it placeholder values for the Secret to override, or waive this and list its images in images.include", n.addon.Name, name, cause),
		})
	}
}

// everPlaced returns the objects of every render that the cluster may make of the node and the charts inside it.
func (n *node) everPlaced() []Placed {
	placed := slices.Clone(n.placed)
	for _, inner := range n.inner {
		placed = append(placed, inner.everPlaced()...)
	}
	for _, former := range n.former {
		if former.failures() == nil {
			placed = append(placed, former.everPlaced()...)
		}
	}
	return placed
}

// allTemplated returns the objects that the templates of the node and of the charts inside it create.
func (n *node) allTemplated() (objects []kube.Object) {
	for each := range n.all {
		objects = append(objects, each.templated()...)
	}
	return objects
}
