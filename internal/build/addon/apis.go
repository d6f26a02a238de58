package addon

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// clusterAPIs is what the cluster can serve without any add-on's CRDs. It includes the APIs that values may turn on in
// RKE2's own charts; Render reports the objects that need one which stays off.
func clusterAPIs(prof *profile.Profile, version rke2.Version) kube.APIs {
	return apisWith(prof, version, version.PackagedAPIs(prof.ServerConfig(version)))
}

func apisWith(prof *profile.Profile, version rke2.Version, packaged []rke2.PackagedAPI) kube.APIs {
	var names []string
	for _, api := range packaged {
		names = append(names, api.Names...)
	}
	for _, a := range prof.Addons {
		names = append(names, a.APIVersions...)
	}
	return kube.Builtin(version.Minor).WithNames(names...)
}

// tunedAPIs is clusterAPIs without the APIs that the values of RKE2's own charts leave off, which it returns too.
func tunedAPIs(prof *profile.Profile, s sources, resources []resource) (served kube.APIs, off []rke2.PackagedAPI) {
	values := map[string]profile.Values{}
	var on []rke2.PackagedAPI
	for _, api := range s.version.PackagedAPIs(prof.ServerConfig(s.version)) {
		if _, done := values[api.Chart]; !done {
			values[api.Chart] = s.switchesOf(api.Chart, resources)
		}
		if isOn(api, values[api.Chart]) {
			on = append(on, api)
		} else {
			off = append(off, api)
		}
	}
	return apisWith(prof, s.version, on), off
}

// switchesOf returns the user's values for one of RKE2's own charts.
func (s sources) switchesOf(name string, resources []resource) profile.Values {
	var g given
	s.addConfig(&g, helmName{manifest.SystemNamespace, name})
	// Calico's value only creates this object, which an add-on may hold instead.
	isAPIServer := func(r resource) bool { return r.Group() == "operator.tigera.io" && r.Kind() == "APIServer" }
	if name == rke2.Calico.Chart() && slices.ContainsFunc(resources, isAPIServer) {
		g.add(profile.Values{"apiServer": profile.Values{"enabled": true}}, false)
	}
	return g.values
}

func isOn(api rke2.PackagedAPI, values profile.Values) bool {
	at := func(path string) any { return kube.Object{Fields: values}.Get(strings.Split(path, ".")...) }
	if len(api.EnabledBy) == 0 {
		return api.DisabledBy == "" || at(api.DisabledBy) != false
	}
	return slices.ContainsFunc(api.EnabledBy, func(path string) bool {
		text, _ := at(path).(string)
		return at(path) == true || !slices.Contains([]string{"", "false", "disabled"}, text)
	})
}

// checkSwitchedOff adds a finding for each object that needs one of off, unless served has that API from an add-on.
func checkSwitchedOff(out *Rendered, off []rke2.PackagedAPI, served kube.APIs) {
	for _, r := range out.installed {
		if served.Serves(r.APIVersion(), r.Kind()) || discover.IsTestHook(r.Object) {
			continue
		}
		i := slices.IndexFunc(off, func(api rke2.PackagedAPI) bool { return slices.Contains(api.Names, r.APIVersion()+"/"+r.Kind()) })
		if i >= 0 {
			reporter{out, r}.find("crd", "", "needs the API %s %s, which RKE2's chart %s provides only with the value %s; "+
				"set that to true in a HelmChartConfig of that name in %s, or in network.values if it is the network provider's chart",
				r.APIVersion(), r.Kind(), off[i].Chart, append(off[i].EnabledBy, off[i].DisabledBy)[0], manifest.SystemNamespace)
		}
	}
}
