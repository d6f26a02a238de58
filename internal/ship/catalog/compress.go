package catalog

import (
	"context"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// minSaving is what compressing an archive's layers must save, besides a tenth, to be worth new digests.
	minSaving = 64 << 10
	// firstZstdMinor is the first series in all of whose releases both containerd and RKE2 itself, which pulls the runtime
	// image with go-containerregistry, read zstd layers.
	firstZstdMinor = 29
)

// repackable returns the config and the layers of an image that may get another manifest, or nil. Those are the images
// that have none of their own, and RKE2's. In its OCI layouts, a manifest with plain layers was made up by `docker save`,
// so no published digest is lost.
func (a *Archive) repackable(image Image) []oci.Descriptor {
	if image.Tag == "" || image.settled || image.Root.IsIndex() || a.isAssembled() || !image.generated && !a.isRKE2s() {
		return nil
	}
	doc, err := image.Manifests[0].Decode()
	if err != nil || doc.Config == nil {
		return nil
	}
	return doc.Blobs()
}

// shrinks reports whether the archive is much smaller than the blobs in it.
func (a *Archive) shrinks() bool {
	var total int64
	for _, d := range a.state().blobs {
		total += d.Size
	}
	return total > a.entry.Size+a.entry.Size/10+minSaving
}

// compress has the registry hold a compressed form of each plain layer, and gives the images manifests with those.
func (p *push) compress(ctx context.Context) error {
	var layers []registry.Plain
	for _, a := range p.list {
		if !a.shrinks() {
			continue
		}
		for _, image := range p.chosen[a] {
			blobs := a.repackable(image)
			for i, d := range blobs {
				if i > 0 && d.MediaType == v1.MediaTypeImageLayer && p.plan.Holder(d.Digest) != nil {
					layers = append(layers, registry.Plain{Layer: bare(d), Repository: p.paths[image.Origin()], Config: blobs[0]})
				}
			}
		}
	}
	as := registry.Zstd
	if p.release.Minor < firstZstdMinor {
		as = registry.Gzip
	}
	forms, err := p.to.Compress(ctx, layers, as, p.plan)
	if err != nil || len(forms) == 0 {
		return err
	}
	for a, images := range p.chosen {
		for i, image := range images {
			images[i], err = withLayers(image, a.repackable(image), forms)
			if err != nil {
				return err
			}
		}
	}
	return p.merge()
}

// withLayers returns the image as it is unless forms replaces one of its blobs.
func withLayers(image Image, blobs []oci.Descriptor, forms map[store.Digest]oci.Descriptor) (Image, error) {
	changed := false
	for i, d := range blobs {
		if form, ok := forms[d.Digest]; ok && form.Digest != d.Digest {
			blobs[i], changed = form, true
		}
	}
	if !changed {
		return image, nil
	}
	packed, err := generate(blobs)
	return packed.named(image.Reference()), err
}
