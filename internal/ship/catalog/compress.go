package catalog

import (
	"context"
	"slices"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// minSaving is what compressing an archive's layers must save, besides a tenth, to be worth new digests.
	// The padding in the tars of a few dozen tiny images stays below it.
	minSaving = 512 << 10
	// firstZstdMinor is the first series in all of whose releases both containerd and RKE2 itself, which pulls the runtime
	// image with go-containerregistry, read zstd layers.
	firstZstdMinor = 29
)

// repackable returns the config and the layers of an image that may get another manifest, or nil. Those are the images
// that have none of their own, and those in RKE2's OCI layouts whose layers are all plain. `docker save` made up such a
// manifest, so no published digest is lost.
func (a *Archive) repackable(image Image) []oci.Descriptor {
	if image.Tag == "" || image.settled || image.Root.IsIndex() || a.isAssembled() || !image.generated && !a.isRKE2s() {
		return nil
	}
	doc, err := image.Manifests[0].Decode()
	packed := func(layer oci.Descriptor) bool { return layer.MediaType != v1.MediaTypeImageLayer }
	if err != nil || doc.Config == nil || !image.generated && slices.ContainsFunc(doc.Layers, packed) {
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
	forms, err := p.to.Compress(ctx, layers, p.as, p.plan)
	if err != nil || len(forms) == 0 {
		return err
	}
	return p.replaceLayers(forms)
}

// replaceLayers also tells the user of the new digests, since a pod may be pinned to an old one.
func (p *push) replaceLayers(forms map[store.Digest]oci.Descriptor) (err error) {
	changed := map[imageref.Reference]bool{}
	for a, images := range p.chosen {
		for i, image := range images {
			images[i], err = withLayers(image, a.repackable(image), forms)
			if err != nil {
				return err
			}
			if images[i].Root.Digest != image.Root.Digest {
				changed[image.Reference()] = true
			}
		}
	}
	if len(changed) > 0 {
		p.Stepf("compressed layers give %s from RKE2's or other archives a new digest. Pulls by tag work as before; "+
			"for a pod that is pinned to the old digest, `crane copy` that digest from `bundler serve`", words.Count(len(changed), "image"))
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
