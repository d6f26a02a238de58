package image

import (
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// leastListing is less than the size of any archive's manifest.json or index.json.
const leastListing = 100

// Count adds to tally the layers that Archives will make of the images, going by their pins alone.
func Count(tally *bundle.Tally, images []lock.Image, arch rke2.Arch) {
	archives := map[string]bool{}
	for _, image := range images {
		key := image.Repository() + "@" + string(image.Digest)
		if !image.Has(arch) || archives[key] {
			continue
		}
		archives[key] = true
		tally.AddGenerated(leastListing)
		tally.AddGenerated(leastListing)
		for _, blob := range image.Blobs[arch] {
			tally.AddImageBlob(blob)
		}
	}
}
