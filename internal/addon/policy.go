package addon

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/kube"
	"github.com/bundler/bundler/internal/manifest"
	"github.com/bundler/bundler/internal/profile"
	"github.com/bundler/bundler/internal/rke2"
)

func isChartConfig(o kube.Object) bool {
	return o.Group() == "helm.cattle.io" && o.Kind() == "HelmChartConfig"
}

// overriddenChart returns the profile's chart whose failure policy an object of owner would replace, or nil.
// A HelmChartConfig that names no policy does so, because the cluster fills in reinstall.
func overriddenChart(prof *profile.Profile, owner profile.Addon, o kube.Object) *profile.Chart {
	if !isChartConfig(o) || o.Text("spec", "failurePolicy") != "" || cmp.Or(o.Namespace(), owner.Namespace) != manifest.SystemNamespace {
		return nil
	}
	i := slices.IndexFunc(prof.Addons, func(a profile.Addon) bool { return a.Name == o.Name() && a.Chart != nil && !a.Absent })
	if i < 0 || prof.Addons[i].Chart.FailurePolicy == rke2.Reinstall {
		return nil
	}
	return prof.Addons[i].Chart
}

// repeatPolicies writes each chart's failure policy into the add-on's HelmChartConfig for that chart.
// It leaves an add-on of downloads alone, since existing locks pin the very bytes that servers get of it.
func (a *Addon) repeatPolicies(prof *profile.Profile, version rke2.Version) {
	if !a.HasLocalManifests() {
		return
	}
	for i, o := range a.objects {
		if tuned := overriddenChart(prof, a.Addon, o); tuned != nil {
			a.objects[i] = manifest.WithFailurePolicy(o, version.AcceptedPolicy(tuned.FailurePolicy))
		}
	}
}

// policyWarnings tells of each HelmChartConfig that repeatPolicies could not complete.
func policyWarnings(prof *profile.Profile, version rke2.Version, owner profile.Addon, objects []kube.Object) []string {
	var warnings []string
	for _, o := range objects {
		if tuned := overriddenChart(prof, owner, o); tuned != nil {
			warnings = append(warnings, fmt.Sprintf("add-on %s: %s names no failurePolicy, so RKE2 would uninstall %s after a failed upgrade; "+
				"give it `failurePolicy: %s`, or move its values to that add-on", owner.Name, o, o.Name(), version.AcceptedPolicy(tuned.FailurePolicy)))
		}
	}
	return warnings
}
