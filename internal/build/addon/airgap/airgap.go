// Package airgap finds what in a set of add-ons would need the network, or an API that the site lacks.
package airgap

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
)

// Addon is what one add-on puts in the cluster.
type Addon struct {
	Name    string
	Objects []kube.Object
	Images  []discover.Found
	// Possible has the objects of every way in which the cluster may render the add-on, each with a namespace.
	Possible []kube.Object
}

// Site is what the cluster has without the add-ons.
type Site struct {
	APIs kube.APIs
	// Serves reports whether a registry at the site mirrors the image. It may be nil.
	Serves func(ref string) bool
	// Hosts and Networks are at the site, according to the profile. Domain is the cluster's DNS domain, if it sets one.
	Hosts    []string
	Networks []netip.Prefix
	Domain   string
}

func (s Site) serves(ref string) bool { return s.Serves != nil && s.Serves(ref) }

// Check returns findings named check/addon/Kind/name[/container], in the order of the add-ons. It ignores test hooks.
func Check(addons []Addon, site Site) []profile.Finding {
	var installed, possible []kube.Object
	for _, addon := range addons {
		possible = append(possible, slices.DeleteFunc(slices.Clone(addon.Possible), discover.IsTestHook)...)
		installed = append(installed, slices.DeleteFunc(slices.Clone(addon.Objects), discover.IsTestHook)...)
	}
	apis := site.APIs.With(installed)
	var configMaps, components []kube.Object
	for _, object := range installed {
		if object.Group() == "" && object.Kind() == "ConfigMap" {
			configMaps = append(configMaps, object)
			components = append(components, discover.Components(object)...)
		}
	}
	apis = apis.With(components)
	remotes, upgradeJobs := remotesOf(site, possible), upgradeJobsOf(site, possible)

	var findings []profile.Finding
	named := map[string]bool{}
	for _, addon := range addons {
		report := func(check, object, container, problem string) {
			name := strings.TrimSuffix(check+"/"+addon.Name+"/"+object+"/"+container, "/")
			if problem != "" && !named[name] {
				named[name] = true
				findings = append(findings, profile.Finding{Name: name, Message: fmt.Sprintf("add-on %s: %s %s", addon.Name, object, problem)})
			}
		}
		for _, image := range addon.Images {
			report("pull-policy", image.Object, image.Container, pullPolicy(image, site))
		}
		for _, object := range addon.Objects {
			if !discover.IsTestHook(object) {
				report("provider", object.String(), "", provider(object, configMaps))
				report("crd", object.String(), "", missingAPI(object, apis))
				report("remote-chart", object.String(), "", remoteChart(object))
			}
		}
		for _, object := range addon.Possible {
			if !discover.IsTestHook(object) {
				report("remote-source", object.String(), "", remotes.check(object))
				report("job-pull-policy", object.String(), "", upgradeJobs.check(object))
			}
		}
	}
	return findings
}

func pullPolicy(image discover.Found, site Site) string {
	if image.PullPolicy != discover.PullAlways || site.serves(image.Ref) {
		return ""
	}
	where := image.Field
	if image.Container != "" {
		where = "container " + image.Container
	}
	why := "its pull policy is Always"
	if name, _, _ := strings.Cut(image.Ref, "@"); strings.HasSuffix(name, ":latest") {
		why += ", the default for latest or no tag"
	}
	return fmt.Sprintf("(%s) would ask a registry for %s although the node has it, because %s; set imagePullPolicy to IfNotPresent, or mirror the image in a site registry",
		where, image.Ref, why)
}

func missingAPI(object kube.Object, apis kube.APIs) string {
	apiVersion, kind := object.APIVersion(), object.Kind()
	if apis.Serves(apiVersion, kind) {
		return ""
	}
	switch added, removed := kube.Lifetime(apiVersion, kind); {
	case removed != 0:
		return fmt.Sprintf("uses %s %s, which Kubernetes removed in 1.%d; use a newer version of the add-on, or turn the object off in its values", apiVersion, kind, removed)
	case added != 0:
		return fmt.Sprintf("uses %s %s, which Kubernetes serves only from 1.%d; use a newer RKE2, or turn the object off in the add-on's values", apiVersion, kind, added)
	default:
		return fmt.Sprintf("needs the API %s %s, which neither the cluster nor any add-on provides; add the add-on that holds its CRD, or turn the object off in the values", apiVersion, kind)
	}
}

func remoteChart(object kube.Object) string {
	if object.Group() != "helm.cattle.io" || object.Kind() != "HelmChart" || object.Text("spec", "chartContent") != "" {
		return ""
	}
	// The address is not quoted, because it may hold a password.
	return "has no spec.chartContent, so its chart would be downloaded at the site and its images are unknown; make the chart an add-on of its own"
}
