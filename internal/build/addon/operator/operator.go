// Package operator works out the images that well-known operators pull although no manifest spells them out. What it
// knows is data: one file in table/ for each operator, in the language that docs/reference/operators.md describes.
package operator

import (
	"slices"

	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
)

// Resource is an object with the namespace that it is created in.
type Resource struct {
	kube.Object
	In string
}

// Addon is what one add-on installs, and the images that a search of its objects found.
type Addon struct {
	Name      string
	Resources []Resource
	Images    []discover.Found
}

// Result is what the table makes of one add-on.
type Result struct {
	// Images replaces the add-on's images. It has the derived ones, and lacks those that are never pulled as written.
	Images   []discover.Found
	Findings []profile.Finding
	Warnings []string
}

// Derive returns a result for each add-on. An operator acts on the objects of all add-ons.
func Derive(addons []Addon, supply Supply) []Result {
	c := newCluster(addons)
	judge := newJudge(supply)
	results := make([]Result, len(addons))
	for i, a := range addons {
		r := newReport(a, judge)
		for _, resource := range a.Resources {
			c.apply(resource, r)
		}
		results[i] = r.result()
	}
	return results
}

// cluster indexes the objects of all add-ons, and the operators among them.
type cluster struct {
	objects map[identity][]Resource
	// running holds the containers that run each operator.
	running map[*operator][]*container
}

type identity struct{ kind, name string }

// kindOf returns group/Kind, or only the kind in the core group.
func kindOf(o kube.Object) string {
	if o.Group() == "" {
		return o.Kind()
	}
	return o.Group() + "/" + o.Kind()
}

func newCluster(addons []Addon) *cluster {
	c := &cluster{objects: map[identity][]Resource{}, running: map[*operator][]*container{}}
	var all []Resource
	for _, a := range addons {
		all = append(all, a.Resources...)
	}
	for _, resource := range all {
		id := identity{kindOf(resource.Object), resource.Name()}
		c.objects[id] = append(c.objects[id], resource)
	}
	for _, resource := range all {
		c.eachOperator(resource, func(op *operator, running *container) {
			c.running[op] = append(c.running[op], running)
		})
	}
	return c
}

// find returns an object, or the zero value. An empty namespace matches any.
func (c *cluster) find(kind, namespace, name string) kube.Object {
	for _, resource := range slices.Backward(c.objects[identity{kind, name}]) {
		if namespace == "" || resource.In == namespace {
			return resource.Object
		}
	}
	return kube.Object{}
}

// eachOperator visits the containers of a workload that run an operator of the table.
func (c *cluster) eachOperator(resource Resource, visit func(*operator, *container)) {
	for _, running := range containersOf(resource, c) {
		for _, op := range table() {
			if op.recognise(scope{cluster: c, resource: resource, container: running}) != "" {
				visit(op, running)
			}
		}
	}
}

// apply reports what follows from one object, whether it runs an operator or is one's custom resource.
func (c *cluster) apply(resource Resource, r *report) {
	c.eachOperator(resource, func(op *operator, running *container) {
		for _, rule := range op.rulesFor("") {
			rule.apply(scope{cluster: c, resource: resource, container: running}, r)
		}
	})
	kind := kindOf(resource.Object)
	for _, op := range table() {
		containers := c.running[op]
		if len(containers) == 0 {
			// The operator may be installed by other means, so the object still counts.
			containers = []*container{{}}
		}
		for _, rule := range op.rulesFor(kind) {
			for _, running := range containers {
				rule.apply(scope{cluster: c, resource: resource, container: running}, r)
			}
		}
	}
}
