package addon

import (
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Check returns findings for whatever in the add-ons would fail, need the internet or lose data at the site.
func Check(prof *profile.Profile, version rke2.Version, rendered []Rendered) []profile.Finding {
	addons := make([]airgap.Addon, len(rendered))
	var own []profile.Finding
	for i, a := range rendered {
		addons[i], own = a.Addon, append(own, a.Findings...)
		for _, o := range a.Placed {
			addons[i].Possible = append(addons[i].Possible, o.InNamespace(o.In))
		}
	}
	site := siteOf(prof, version)
	return slices.Concat(airgap.Check(addons, site), checkAlwaysPull(prof, site, rendered), own,
		checkShapes(version, rendered), checkCopies(prof, version, site.APIs, rendered), checkPodSecurity(prof, version, rendered))
}

// Judge returns the waivers that match no finding, and an error that lists the findings which are not waived.
func Judge(prof *profile.Profile, findings []profile.Finding) (unused []profile.Waiver, err error) {
	for _, waiver := range prof.Waive {
		if !slices.ContainsFunc(findings, waiver.Covers) {
			unused = append(unused, waiver)
		}
	}
	return unused, prof.Refuse("would not work as written at the site", findings...)
}

// checkHelm3 finds what bundler's Helm 4 accepts, but the Helm 3 of an older RKE2 release rejects.
func checkHelm3(version rke2.Version, a Addon, objects []kube.Object) (findings []profile.Finding) {
	if version.HasHelm4() || a.chart == nil || a.Absent {
		return nil
	}
	report := func(subject, fault, remedy string) {
		findings = append(findings, profile.Finding{
			Name: "helm3/" + a.Name + "/" + subject,
			Message: fmt.Sprintf("add-on %s: its chart %s, which the Helm 3 of RKE2 %s refuses; %s, or use v1.33.13, v1.34.9, v1.35.6, v1.36.2 or later",
				a.Name, fault, version, remedy),
		})
	}
	for _, name := range a.delivered().TooLargeForHelm3() {
		report(name, fmt.Sprintf("has %s, a file of more than %d MiB", name, chart.MaxHelm3File>>20), "split the file")
	}
	// With podSecurity, the namespace exists before Helm runs, and the release adopts it.
	if a.PodSecurity == "" && slices.ContainsFunc(objects, func(o kube.Object) bool { return isNamespace(o) && o.Name() == a.Namespace }) {
		report("Namespace/"+a.Namespace, "creates "+a.Namespace+", the namespace that it is installed in", "turn that off in its values, or give the add-on another namespace")
	}
	return findings
}
