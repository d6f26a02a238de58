package addon

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/build/addon/podsecurity"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// ownedCopy is an object that an add-on manages.
type ownedCopy struct {
	kube.Object
	addon string
	// adopts says that Helm takes the object over if it exists.
	adopts bool
}

// checkCopies finds an object that two add-ons manage, or that one chart renders twice.
func checkCopies(prof *profile.Profile, version rke2.Version, apis kube.APIs, rendered []Rendered) (findings []profile.Finding) {
	for _, a := range rendered {
		apis = apis.With(a.Objects)
	}
	// An add-on whose label is in error has already failed the build.
	labels, _ := podsecurity.LabelsOf(forPodSecurity(prof, rendered))
	firsts, named := map[manifest.Identity]ownedCopy{}, map[string]bool{}
	for _, a := range rendered {
		adopts := slices.ContainsFunc(a.Objects, takesOwnership)
		for _, o := range a.managed() {
			id, later := manifest.Identify(o.Object, o.In, apis), ownedCopy{withLabel(o.Object, labels), a.Name, adopts && !o.Direct}
			first, repeated := firsts[id]
			if !repeated {
				firsts[id] = later
				continue
			}
			name := fmt.Sprintf("duplicate/%s/%s", a.Name, o.Object)
			if problem := clash(version, first, later); problem != "" && !named[name] {
				named[name] = true
				findings = append(findings, profile.Finding{
					Name:    name,
					Message: fmt.Sprintf("add-on %s: %s is in %s, and also in %s of the add-on %s%s", a.Name, o.Object, o.Place(), first.Place(), first.addon, problem),
				})
			}
		}
	}
	return findings
}

func takesOwnership(o kube.Object) bool {
	return isHelmChart(o) && o.Get("spec", "takeOwnership") == true
}

var inCRDsDirectory = regexp.MustCompile(`^[^/]+(/charts/[^/]+)*/crds/`)

// managed returns the objects of the add-on's last render, without the hooks and the crds/ that no release owns.
func (r Rendered) managed() (objects []Placed) {
	for _, o := range r.installed {
		unowned := o.Text("metadata", "annotations", "helm.sh/hook") != "" || inCRDsDirectory.MatchString(o.Origin)
		if (o.Direct || !unowned) && o.Text("metadata", "name") != "" {
			objects = append(objects, o.Placed)
		}
	}
	return objects
}

// clash ends the message about two copies of an object, or returns "" if they get along.
func clash(version rke2.Version, a, b ownedCopy) string {
	field, differ := manifest.Difference(a.Object, b.Object)
	switch oneChart := a.sharesRelease(b); {
	case a.Direct && b.Direct && differ:
		return fmt.Sprintf("; they differ in %s, and RKE2 would overwrite one with the other at each start; keep it in one add-on", field)
	case a.Direct && b.Direct, a.adoptable(), b.adoptable(), !oneChart && (a.adopts || b.adopts):
		return ""
	case oneChart && differ:
		return fmt.Sprintf("; they differ in %s, and Helm installs only one or fails; turn one off in the values", field)
	case oneChart && version.HasHelm4():
		return ""
	case oneChart:
		return fmt.Sprintf(", and the Helm 3 of RKE2 %s fails to create it twice; turn one off in the values", version)
	}
	return ", and Helm does not install a chart if one of its objects exists and is not the release's; " +
		"remove or rename one, or turn one off in the values, or list it under the add-on's lookup if the chart skips what exists"
}

// sharesRelease reports whether one Helm release has both copies. The HelmCharts of one add-on are several releases,
// which shows in the chart's name, or in the same line of a template giving both copies.
func (c ownedCopy) sharesRelease(other ownedCopy) bool {
	chartName, _, _ := strings.Cut(c.Origin, "/")
	return c.addon == other.addon && !c.Direct && !other.Direct && strings.HasPrefix(other.Origin, chartName+"/") &&
		(c.Origin != other.Origin || c.Line != other.Line)
}

// adoptable reports whether a plain object has the marks with which a Helm release takes it over.
func (c ownedCopy) adoptable() bool {
	return c.Direct && c.Text("metadata", "labels", "app.kubernetes.io/managed-by") == "Helm" &&
		c.Text("metadata", "annotations", "meta.helm.sh/release-name") != ""
}
