package addon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/airgap"
	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/profile"
	"github.com/bundler/bundler/internal/registry"
	"github.com/bundler/bundler/internal/rke2"
)

// Check returns what in the add-ons would reach for the network at the site.
func Check(prof *profile.Profile, version rke2.Version, rendered []Rendered) []airgap.Finding {
	addons := make([]airgap.Addon, len(rendered))
	for i, a := range rendered {
		addons[i] = a.Addon
	}
	return airgap.Check(addons, airgap.Site{APIs: clusterAPIs(prof, version), Serves: func(image string) bool {
		ref, err := registry.Parse(image)
		return err == nil && prof.RKE2.Registries.Serves(ref.Registry)
	}})
}

// Judge returns an error that lists the findings which the profile does not waive, and the waivers that it did not need.
func Judge(prof *profile.Profile, findings []airgap.Finding) (idle []profile.Waiver, err error) {
	covers := func(waiver profile.Waiver, finding airgap.Finding) bool {
		return strings.HasPrefix(finding.Name+"/", strings.TrimSuffix(waiver.Name, "/")+"/")
	}
	for _, waiver := range prof.Waive {
		if !slices.ContainsFunc(findings, func(finding airgap.Finding) bool { return covers(waiver, finding) }) {
			idle = append(idle, waiver)
		}
	}
	var lines []string
	for _, finding := range findings {
		if !slices.ContainsFunc(prof.Waive, func(waiver profile.Waiver) bool { return covers(waiver, finding) }) {
			lines = append(lines, fmt.Sprintf("  %s\n    to accept this, add to the profile's waive: %s", finding.Message, finding.Name))
		}
	}
	if len(lines) > 0 {
		err = failure.Input.Errorf("%s would not install without the internet:\n%s", prof.Path, strings.Join(lines, "\n"))
	}
	return idle, err
}
