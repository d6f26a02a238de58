package addon

import (
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/operator"
	"github.com/bundler/bundler/internal/spec/profile"
)

// addOperatorImages corrects each add-on's images by what well-known operators make of its objects.
func addOperatorImages(prof *profile.Profile, rendered []Rendered) {
	addons := make([]operator.Addon, len(rendered))
	for i, a := range rendered {
		addons[i] = operator.Addon{Name: a.Name, Images: a.Images}
		for _, placed := range a.Placed {
			if !discover.IsTestHook(placed.Object) {
				addons[i].Resources = append(addons[i].Resources, operator.Resource{Object: placed.Object, In: placed.In})
			}
		}
	}
	for i, result := range operator.Derive(addons, supplyOf(prof)) {
		rendered[i].Images = result.Images
		rendered[i].Findings = append(rendered[i].Findings, result.Findings...)
		rendered[i].Warnings = append(rendered[i].Warnings, result.Warnings...)
	}
}

func supplyOf(prof *profile.Profile) operator.Supply {
	return operator.Supply{
		Included: prof.Images.Include,
		Listed:   prof.Images.Listed(),
		Mirrors:  prof.RKE2.Registries.Serves,
		Excludes: func(ref string) bool {
			var s Selection
			s.exclude([]Use{{Ref: ref}}, prof.Images.Exclude)
			return len(s.Excluded) > 0
		},
	}
}
