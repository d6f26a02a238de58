package addon

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Tuning is a user's values for one of RKE2's own charts.
type Tuning struct {
	Source, Where string
	Values        profile.Values
}

// Tunings returns the values in network.values and in the add-ons' HelmChartConfigs, by RKE2 chart name.
func Tunings(prof *profile.Profile, version rke2.Version, addons []Rendered) (map[string]Tuning, error) {
	tunings := map[string]Tuning{}
	if len(prof.Network.Values) > 0 {
		values, err := manifest.NetworkValues(prof.Network)
		if err != nil {
			return nil, err
		}
		tunings[prof.Network.Provider.Chart()] = Tuning{SourceRKE2, "network.values", values}
	}
	packaged := version.PackagedCharts(prof.ServerConfig(version))
	for _, a := range addons {
		for _, object := range a.Objects {
			if !isChartConfig(object) || !slices.Contains(packaged, object.Name()) {
				continue
			}
			values, err := valuesOf(object)
			if err != nil {
				return nil, fmt.Errorf("add-on %s: %w", a.Name, err)
			}
			tunings[object.Name()] = Tuning{a.Name, object.String(), values}
		}
	}
	return tunings, nil
}

// Packaged holds the images that RKE2's own charts use.
type Packaged struct {
	// Stock lists the images that they also use by default, which the release must therefore contain.
	Stock []Use
	// Tuned are the images that they use because of the user's values.
	Tuned    []Use
	Findings []profile.Finding
	Warnings []string
}

// RenderPackaged renders RKE2's own charts from files, the charts directory of the runtime image. For a chart that is
// not in files, it only searches the user's values for images.
func RenderPackaged(prof *profile.Profile, version rke2.Version, files map[string][]byte, tunings map[string]Tuning) (Packaged, error) {
	var out Packaged
	out.Findings = checkCalicoImages(prof, tunings[rke2.Calico.Chart()])
	for _, name := range version.PackagedCharts(prof.ServerConfig(version)) {
		images := func(values profile.Values) ([]discover.Found, error) {
			return packagedImages(prof, version, files, name, values)
		}
		tuning, tuned := tunings[name]
		if files[name+".yaml"] == nil {
			out.Tuned = append(out.Tuned, uses(tuning.Source, tuning.Where, discover.Values(tuning.Values))...)
			continue
		}
		// Some charts, such as vSphere's, fail to render without the user's values.
		stock, err := images(nil)
		used := stock
		if tuned {
			if used, err = images(tuning.Values); err != nil {
				return out, failure.Input.Errorf("%s: RKE2's chart %s does not render with %s: %w", prof.Path, name, tuning.Where, err)
			}
		} else if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			out.Warnings = append(out.Warnings, fmt.Sprintf("the images of RKE2's own chart %s were not checked; it may need a HelmChartConfig: %s", name, cause))
		}
		for _, found := range used {
			if !slices.ContainsFunc(stock, func(other discover.Found) bool { return other.Ref == found.Ref }) {
				out.Tuned = append(out.Tuned, uses(tuning.Source, tuning.Where+" for", []discover.Found{found})...)
			} else if !found.Guessed {
				out.Stock = append(out.Stock, uses(SourceRKE2, name, []discover.Found{found})...)
			}
		}
	}
	return out, nil
}

// checkCalicoImages reports values that make Calico's operator rename its images at run time, where rendering cannot
// see it. A profile passes if it mirrors that registry, or includes Typha, as a sign that it lists those images.
func checkCalicoImages(prof *profile.Profile, tuning Tuning) []profile.Finding {
	values := kube.Object{Fields: tuning.Values}
	host, _, _ := strings.Cut(values.Text("installation", "registry"), "/")
	path := values.Text("installation", "imagePath") + values.Text("installation", "imagePrefix")
	included := slices.ContainsFunc(prof.Images.Include, func(ref string) bool { return strings.Contains(ref, "typha") })
	if host+path == "" || included || prof.RKE2.Registries.Serves(cmp.Or(host, "docker.io")) {
		return nil
	}
	return []profile.Finding{{
		Name: "operator-images/" + rke2.Calico.Chart(),
		Message: tuning.Where + " sets installation.registry, imagePath or imagePrefix, from which Calico's operator makes names of images " +
			"that the bundle lacks; list each in images.include, or mirror their registry in rke2.registries",
	}}
}

// packagedImages renders a chart, after its -crd chart if it has one, and returns its images.
func packagedImages(prof *profile.Profile, version rke2.Version, files map[string][]byte, name string, values profile.Values) ([]discover.Found, error) {
	apis := clusterAPIs(prof, version)
	var objects []kube.Object
	for _, step := range []chart.Release{{Name: name + "-crd"}, {Name: name, Values: profile.MergeValues(values, injectedValues(prof))}} {
		resources, err := kube.Parse(step.Name+".yaml", files[step.Name+".yaml"])
		if err != nil {
			return nil, err
		}
		if len(resources) == 0 {
			continue
		}
		r, err := inlineRenderer(resources[0], version, step.Values)
		if err != nil {
			return nil, err
		}
		r.render(apis.With(objects))
		if r.err != nil {
			return nil, r.err
		}
		objects = append(objects, r.objects...)
	}
	result, err := discover.Objects(objects)
	return result.Found, err
}

// injectedValues returns the values that RKE2 sets on its own charts, which override the user's. The default registry
// stays empty, because RKE2 also tags imported images under that registry.
func injectedValues(prof *profile.Profile) profile.Values {
	n := prof.Network
	global := profile.Values{
		"clusterCIDR": profile.JoinCIDRs(n.PodCIDR), "clusterCIDRv4": "", "clusterCIDRv6": "",
		"serviceCIDR": profile.JoinCIDRs(n.ServiceCIDR), "clusterDNS": n.ServiceCIDR[0].Addr().Next().String(),
		"clusterDomain": "cluster.local", "systemDefaultRegistry": "",
	}
	for _, prefix := range n.PodCIDR {
		if prefix.Addr().Is4() {
			global["clusterCIDRv4"] = prefix.String()
		} else {
			global["clusterCIDRv6"] = prefix.String()
		}
	}
	return profile.Values{"global": global}
}
