package chart

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// helm returns the version of Helm that installs the release.
func (r Release) helm() rke2.Helm {
	version, err := rke2.ParseVersion(r.KubeVersion)
	if err != nil {
		return rke2.LatestHelm
	}
	return version.Helm()
}

// subresourceKinds are in every API server's discovery, and so in .Capabilities, although no manifest can hold them.
var subresourceKinds = []string{
	"apps/v1/Scale", "v1/Eviction", "v1/NodeProxyOptions", "v1/PodAttachOptions", "v1/PodExecOptions", "v1/PodPortForwardOptions",
	"v1/PodProxyOptions", "v1/Scale", "v1/ServiceProxyOptions", "v1/TokenRequest",
}

// capabilities returns .Capabilities as Helm fills it from a server. That differs from `helm template --kube-version`,
// with which Helm 4 prints the version without its +rke2r1.
func (r Release) capabilities() (any, error) {
	version, err := rke2.ParseVersion(r.KubeVersion)
	if err != nil {
		return nil, err
	}
	major, minor, apis := strconv.Itoa(version.Major), strconv.Itoa(version.Minor), slices.Concat(r.APIVersions, subresourceKinds)
	build := common.DefaultCapabilities.HelmVersion
	build.Version = version.Helm().String()
	if version.Helm().Is3() {
		return &capabilities3{kubeVersion3{r.KubeVersion, major, minor}, apis, build3{Version: build.Version, GoVersion: build.GoVersion}}, nil
	}
	kube := common.KubeVersion{Version: r.KubeVersion, Major: major, Minor: minor}
	return &common.Capabilities{KubeVersion: kube, APIVersions: apis, HelmVersion: build}, nil
}

// capabilities3 has the fields of Helm 3. They are fewer than Helm 4's, which shows when a template prints a struct.
type capabilities3 struct {
	KubeVersion kubeVersion3
	APIVersions common.VersionSet
	HelmVersion build3
}

type kubeVersion3 struct{ Version, Major, Minor string }

func (v *kubeVersion3) String() string     { return v.Version }
func (v *kubeVersion3) GitVersion() string { return v.Version }

type build3 struct {
	Version      string `json:"version,omitempty"`
	GitCommit    string `json:"git_commit,omitempty"`
	GitTreeState string `json:"git_tree_state,omitempty"`
	GoVersion    string `json:"go_version,omitempty"`
}

// helm4Funcs are the template functions that the Helm 3 of RKE2 lacks.
var helm4Funcs = []string{
	"mustToYaml", "mustToToml", "mustToDuration", "durationSeconds", "durationMilliseconds", "durationMicroseconds", "durationNanoseconds",
	"durationMinutes", "durationHours", "durationDays", "durationWeeks", "durationRoundTo", "durationTruncateTo",
}

// withHelmsFuncs returns funcs, and a function that fails in place of each that the release's Helm lacks.
func (r Release) withHelmsFuncs(funcs template.FuncMap) template.FuncMap {
	if !r.helm().Is3() {
		return funcs
	}
	all := template.FuncMap{}
	for _, name := range helm4Funcs {
		all[name] = func(...any) (string, error) {
			return "", fmt.Errorf("this function is not in Helm %s, which RKE2 %s has; use another function, or a later RKE2", r.helm(), r.KubeVersion)
		}
	}
	maps.Copy(all, funcs)
	return all
}
