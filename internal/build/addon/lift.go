package addon

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
)

// CRDFile names the manifest of the CRDs that are lifted out of a chart, to make the chart small enough for RKE2. RKE2
// applies files in name order, so the prefix puts it before the add-ons.
func CRDFile(addon string) string { return "00-bundler-crds-" + addon + ".yaml" }

// LiftsCRDs reports whether the add-on's chart is delivered without crds/, whose objects are then in CRDFile.
func (a Addon) LiftsCRDs() bool { return a.lifted != nil }

// delivered returns the add-on's chart as the cluster gets it.
func (a Addon) delivered() *chart.Chart {
	if a.LiftsCRDs() {
		return a.lifted.chart
	}
	return a.chart
}

// lifted is an oversized chart, split into its CRDs and the rest.
type lifted struct {
	chart *chart.Chart
	crds  []kube.Object
}

// lift splits the add-on's chart. crds are the objects in crds/ of the charts that its values enable.
func (a *Addon) lift(crds []kube.Object) {
	// If two objects have the same name, Helm installs the one nearer to the top-level chart.
	crds = slices.Clone(crds)
	depth := func(o kube.Object) int { return strings.Count(o.Origin, "/charts/") }
	slices.SortStableFunc(crds, func(x, y kube.Object) int { return cmp.Compare(depth(x), depth(y)) })
	a.lifted = &lifted{chart: a.chart.WithoutCRDs()}
	seen := map[identity]bool{}
	for _, o := range crds {
		if !seen[identify(o)] {
			seen[identify(o)], a.lifted.crds = true, append(a.lifted.crds, o)
		}
	}
}

// liftAsLocked splits the chart without rendering it, because the lock records that it is too large.
func (a *Addon) liftAsLocked() error {
	files, err := a.chart.CRDs(chart.Release{Values: a.Chart.Values})
	if err != nil {
		return err
	}
	crds, err := newRenderer(a.chart, chart.Release{}).parse(files)
	a.lift(crds)
	return err
}

// identity is the unique key of an object in a cluster.
type identity struct{ group, kind, namespace, name string }

func identify(o kube.Object) identity {
	if isCRD(o) {
		// The API server ignores the namespace that some charts give their CRDs.
		return identity{o.Group(), o.Kind(), "", o.Name()}
	}
	return identity{o.Group(), o.Kind(), o.Namespace(), o.Name()}
}

// share is what goes into one add-on's CRDFile.
type share struct {
	crds     []kube.Object
	warnings []string
}

// shareCRDs assigns each lifted object to one add-on, because two files would overwrite each other at every start. An
// add-on of plain manifests takes precedence over charts, and among charts the first by name does.
func shareCRDs(addons []Addon) (map[string]share, error) {
	type claim struct {
		by     Addon
		object kube.Object
	}
	claims := map[identity]claim{}
	for _, a := range addons {
		for _, o := range a.objects {
			if !a.Absent {
				claims[identify(o)] = claim{a, o}
			}
		}
	}
	shares := map[string]share{}
	for _, a := range slices.SortedFunc(slices.Values(addons), func(x, y Addon) int { return cmp.Compare(x.Name, y.Name) }) {
		if !a.LiftsCRDs() {
			continue
		}
		var s share
		for _, o := range a.lifted.crds {
			switch first, taken := claims[identify(o)]; {
			case !taken:
				claims[identify(o)], s.crds = claim{a, o}, append(s.crds, o)
			case reflect.DeepEqual(first.object.Get("spec"), o.Get("spec")):
			case first.by.LiftsCRDs():
				return nil, Blame(a.Addon, fmt.Errorf("its chart and that of %s have different versions of %s, and bundler installs the CRDs of both; "+
					"turn the CRDs of one off in its values, or put the version that you want in an add-on of manifests, which wins over both", first.by.Name, o))
			default:
				s.warnings = append(s.warnings, fmt.Sprintf("the chart of %s has another version of %s than the add-on %s, whose version is installed; "+
					"remove it from %s to use the chart's", a.Name, o, first.by.Name, first.by.Name))
			}
		}
		shares[a.Name] = s
	}
	return shares, nil
}

// checkLifts rejects a lifted object that a chart's templates also create, and adds shareCRDs' warnings to rendered.
func checkLifts(addons []Addon, nodes []*node, rendered []Rendered) error {
	shares, err := shareCRDs(addons)
	if err != nil || len(shares) == 0 {
		return err
	}
	templated := map[identity]string{}
	for i, n := range nodes {
		if n.chart == nil || addons[i].Absent {
			continue
		}
		for _, o := range n.allTemplated() {
			templated[identify(o)] = addons[i].Name
		}
	}
	for i, a := range addons {
		rendered[i].Warnings = append(rendered[i].Warnings, shares[a.Name].warnings...)
		for _, o := range shares[a.Name].crds {
			if other := templated[identify(o)]; other != "" {
				return Blame(a.Addon, fmt.Errorf("bundler installs %s from its chart's crds/, and the templates of %s make it too; turn one of them off in the values", o, other))
			}
		}
	}
	return nil
}

// crdFiles returns the manifests of the lifted CRDs.
func crdFiles(addons []Addon, apis kube.APIs) ([]File, error) {
	shares, err := shareCRDs(addons)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, a := range addons {
		crds, name := shares[a.Name].crds, CRDFile(a.Name)
		if len(crds) == 0 {
			continue
		}
		for _, other := range addons {
			if other.Name+".yaml" == name || other.Name == a.Name && a.Name+".yaml" < name {
				return nil, Blame(other.Addon, fmt.Errorf("the CRDs of %s go into %s, which no add-on may be named after, and which must sort before %s.yaml; give this add-on a name that starts with a letter", a.Name, name, a.Name))
			}
		}
		data, err := manifest.LiftedCRDs(crds, a.Namespace, apis)
		if err != nil {
			return nil, Blame(a.Addon, err)
		}
		files = append(files, File{name, "the CRDs of the add-on " + a.Name, [][]byte{data}})
	}
	return files, nil
}
