package addon

import (
	"slices"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Check returns what in the add-ons would fail, reach for the network or lose data at the site.
func Check(prof *profile.Profile, version rke2.Version, rendered []Rendered) []profile.Finding {
	addons := make([]airgap.Addon, len(rendered))
	var own []profile.Finding
	for i, a := range rendered {
		addons[i], own = a.Addon, append(own, a.Findings...)
	}
	offline := airgap.Check(addons, airgap.Site{APIs: clusterAPIs(prof, version), Serves: func(image string) bool {
		ref, err := imageref.Parse(image)
		return err == nil && prof.RKE2.Registries.Serves(ref.Registry)
	}})
	return append(offline, own...)
}

// Judge returns an error that lists the findings which the profile does not waive, and the waivers that it did not need.
func Judge(prof *profile.Profile, findings []profile.Finding) (idle []profile.Waiver, err error) {
	for _, waiver := range prof.Waive {
		if !slices.ContainsFunc(findings, waiver.Covers) {
			idle = append(idle, waiver)
		}
	}
	return idle, prof.Refuse("would not install without the internet, or not safely", findings...)
}
