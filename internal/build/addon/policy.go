package addon

import (
	"cmp"
	"fmt"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func isChartConfig(o kube.Object) bool {
	return o.Group() == "helm.cattle.io" && o.Kind() == "HelmChartConfig"
}

func isHelmChart(o kube.Object) bool { return o.Group() == "helm.cattle.io" && o.Kind() == "HelmChart" }

// helmName is the namespace and name that a HelmChart shares with its HelmChartConfig.
type helmName struct{ namespace, name string }

func helmNameOf(owner profile.Addon, o kube.Object) helmName {
	return helmName{cmp.Or(o.Namespace(), owner.Namespace, "default"), o.Name()}
}

// policies holds the failure policy of each chart that the cluster installs. If a HelmChart or a HelmChartConfig sets
// none, the API server defaults it to reinstall, which uninstalls the release after a failed upgrade.
type policies struct {
	version rke2.Version
	charts  map[helmName]rke2.FailurePolicy
}

func policiesOf(prof *profile.Profile, version rke2.Version, addons []Addon) policies {
	charts := map[helmName]rke2.FailurePolicy{}
	if version.RetriesCharts() {
		for _, name := range version.PackagedCharts(prof.ServerConfig(version)) {
			charts[helmName{manifest.SystemNamespace, name}] = rke2.Retry
		}
	}
	for _, a := range addons {
		if a.Absent {
			continue
		}
		if a.Chart != nil {
			charts[helmName{manifest.SystemNamespace, a.Name}] = a.Chart.FailurePolicy
		}
		for _, o := range a.objects {
			if isHelmChart(o) {
				charts[helmNameOf(a.Addon, o)] = cmp.Or(rke2.FailurePolicy(o.Text("spec", "failurePolicy")), rke2.Retry)
			}
		}
	}
	return policies{version, charts}
}

// lacking returns the failure policy that must be added to o, or "" if it needs none.
func (p policies) lacking(name helmName, o kube.Object) rke2.FailurePolicy {
	switch tuned := p.charts[name]; {
	case o.Text("spec", "failurePolicy") != "":
		return ""
	case isHelmChart(o):
		return rke2.Retry
	case isChartConfig(o) && tuned != rke2.Reinstall:
		return tuned
	}
	return ""
}

// complete writes the policy into each of the add-on's plain objects that lacks one.
func (p policies) complete(a *Addon) {
	for i, o := range a.objects {
		if policy := p.lacking(helmNameOf(a.Addon, o), o); policy != "" {
			a.objects[i] = manifest.WithFailurePolicy(o, p.version, policy)
		}
	}
}

// check reports the objects that still lack a policy. They come from a chart's templates, which bundler cannot patch.
func (p policies) check(resources []resource) (findings []profile.Finding) {
	for _, o := range resources {
		if policy := p.lacking(o.helmName(), o.Object); policy != "" {
			findings = append(findings, profile.Finding{
				Name: fmt.Sprintf("failure-policy/%s/%s", o.owner, o),
				Message: fmt.Sprintf("add-on %s: %s names no failurePolicy, so RKE2 would uninstall %s after a failed upgrade; "+
					"give it `failurePolicy: %s`, or move it from the chart to an add-on of manifests", o.owner, o, o.Name(), p.version.AcceptedPolicy(policy)),
			})
		}
	}
	return findings
}
