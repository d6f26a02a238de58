package podsecurity

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/spec/profile"
)

// Label is the level that podSecurity gives a namespace.
type Label struct {
	Level profile.PodSecurity
	// For lists the add-ons that ask for it, sorted.
	For []string
	// Release is the first of those that is a chart, or "".
	Release string
}

// Labels holds the labels by namespace.
type Labels map[string]Label

// LabelsOf returns what the add-ons' podSecurity labels. It needs only the objects of manifests, and delete hooks.
func LabelsOf(addons []Addon) (Labels, error) {
	var present, absent []profile.Addon
	var errs []error
	for _, a := range addons {
		switch {
		case a.PodSecurity == "":
		case !a.Absent:
			wanted, err := a.withNamespace()
			if err == nil {
				err = wanted.CheckPodSecurity(present)
			}
			if err != nil {
				errs = append(errs, failure.Input.Mark(a.At.Errorf("add-on %s: podSecurity: %w", a.Name, err)))
				continue
			}
			present = append(present, wanted)
		case a.Chart != nil && len(podsOf(a, operators{})) > 0:
			absent = append(absent, a.Addon)
		}
	}
	labels := Labels{}
	// An absent add-on comes last, since it must not change the level of one that stays.
	for _, a := range slices.Concat(sortedByName(present), sortedByName(absent)) {
		label, taken := labels[a.Namespace]
		if taken && label.Level != a.PodSecurity {
			continue
		}
		label.Level, label.For = a.PodSecurity, append(label.For, a.Name)
		if label.Release == "" && a.Chart != nil && !a.Absent {
			label.Release = a.Name
		}
		slices.Sort(label.For)
		labels[a.Namespace] = label
	}
	return labels, errors.Join(errs...)
}

func sortedByName(addons []profile.Addon) []profile.Addon {
	return slices.SortedFunc(slices.Values(addons), func(a, b profile.Addon) int { return strings.Compare(a.Name, b.Name) })
}

// withNamespace returns the add-on with the namespace that its podSecurity is for.
func (a Addon) withNamespace() (profile.Addon, error) {
	if a.Namespace == "" {
		a.Namespace = a.soleNamespace()
	}
	if a.Namespace == "" {
		return a.Addon, fmt.Errorf("its manifests do not show which one namespace is to be %s; give the add-on a namespace", a.PodSecurity)
	}
	return a.Addon, nil
}

// soleNamespace returns the one namespace that manifests create or run pods in, or "" if they have none or several. A
// namespace that every cluster has is shared with others, so it is labelled only if the profile names it.
func (a Addon) soleNamespace() string {
	// The bundle's files are made without rendering, so nothing may depend on what the charts of HelmCharts hold.
	if slices.ContainsFunc(a.Objects, func(o Object) bool { return o.groupKind() == helmChartKind }) {
		return ""
	}
	used := map[string]bool{}
	for _, o := range a.Objects {
		if o.groupKind() == namespaceKind {
			used[o.Name()] = true
		}
	}
	for _, p := range podsOf(a, operatorsOf([]Addon{a})) {
		used[p.namespace] = true
	}
	names := slices.Collect(maps.Keys(used))
	if len(names) != 1 || manifest.IsBuiltinNamespace(names[0]) || validation.IsDNS1123Label(names[0]) != nil {
		return ""
	}
	return names[0]
}
