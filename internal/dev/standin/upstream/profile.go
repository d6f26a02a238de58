package upstream

import (
	"cmp"
	"strings"

	"github.com/bundler/bundler/internal/spec/profile"
)

// Satisfy publishes the release, packages, charts and CNI plugins that a profile
// names, with payload bytes in each image archive. The profile must give its version in full.
func (s Site) Satisfy(prof *profile.Profile, payload int64) error {
	tag := prof.RKE2.Version.String()
	if err := s.Release(Release{Tag: tag, Arches: prof.Arch, Payload: payload}); err != nil {
		return err
	}
	if rpm := prof.RPM; rpm != nil {
		if !rpm.BesideTarball {
			if _, err := s.Packages(Packages{Tags: []string{tag}, Arches: prof.Arch, OS: rpm.OS, Channel: rpm.Channel, Dependencies: len(rpm.Repos) > 0}); err != nil {
				return err
			}
		}
		if err := s.distribution(rpm.Repos, prof.Arch); err != nil {
			return err
		}
	}
	for _, addon := range prof.Addons {
		if chart := addon.Chart; chart != nil && strings.HasPrefix(chart.Repo, "http") {
			version := cmp.Or(chart.Version, "1.0.0")
			files := AppChart(chart.Name, version, "registry.example.com/"+chart.Name+":v1")
			if prof.RKE2.Config.Last("profile") == "cis" {
				files = chartAtLevel(chart.Name, version, addon.PodSecurity)
			}
			if err := s.Chart(chart.Repo, files); err != nil {
				return err
			}
		}
	}
	if prof.CNIPlugins == nil {
		return nil
	}
	for _, version := range append([]string{prof.CNIPlugins.Version}, prof.CNIPlugins.Keep...) {
		for _, arch := range prof.Arch {
			if err := s.CNIPlugins(version, arch, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// AppChart returns the files of a chart with one Deployment, whose image is the value "image".
func AppChart(name, version, image string) map[string]string {
	return map[string]string{
		"Chart.yaml":  "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n",
		"values.yaml": "image: " + image + "\n",
		"templates/deployment.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      containers: [{name: main, image: {{ quote .Values.image }}}]
`,
	}
}

// chartAtLevel returns an AppChart whose pod needs the level privileged if the add-on asks for that, and is otherwise
// restricted.
func chartAtLevel(name, version string, level profile.PodSecurity) map[string]string {
	security := "{runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault} }"
	if level == profile.Privileged {
		security = "{privileged: true}"
	}
	const deployment = "templates/deployment.yaml"
	files := AppChart(name, version, "registry.example.com/"+name+"/app:v1")
	files[deployment] = strings.Replace(files[deployment], "name: main,", "name: main, securityContext: "+security+",", 1)
	return files
}
