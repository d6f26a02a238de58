package compose

import (
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/sbom"
	"github.com/bundler/bundler/internal/spec/lock"
)

// describeAddons returns what the SBOM says of the add-ons that the bundle installs.
func describeAddons(addons []addon.Addon) (described []sbom.Addon) {
	for _, a := range addons {
		if a.Absent {
			continue
		}
		one := sbom.Addon{Name: a.Name}
		if chart, _ := a.Content(); chart != nil {
			one.Charts = chart.About()
		}
		described = append(described, one)
	}
	return described
}

func (c *composer) sbom(addons []sbom.Addon) ([]byte, error) {
	var waivers []string
	for _, waiver := range c.profile.Waive {
		waivers = append(waivers, waiver.Name)
	}
	slices.Sort(waivers)
	return sbom.CycloneDX(sbom.Input{
		Config: &c.config, Lock: c.lock, ImageIDs: lock.ImageIDs(c.pinned.Contents), Licences: c.licences, Addons: addons, Waivers: slices.Compact(waivers),
	})
}

// evidence lists the layers with which a site can check the publishers' signatures for itself.
func evidence(locked *lock.Lock) (layers []oci.Descriptor) {
	for _, blob := range locked.Evidence() {
		layers = append(layers, oci.Descriptor{MediaType: bundle.EvidenceType, Digest: blob.Digest, Size: blob.Size})
	}
	return layers
}
