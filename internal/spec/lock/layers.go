package lock

import (
	"slices"

	"github.com/bundler/bundler/pkg/store"
)

// Layers lists the blobs that every bundle built from the lock contains, possibly with repeats. It omits checksum
// lists, keys, charts and manifests, since a bundle holds none of those as downloaded.
func (l *Lock) Layers() []store.Blob {
	blobs := l.Evidence()

	for _, arch := range l.Arches() {
		blobs = append(blobs, l.Platforms[arch].layers()...)
		for _, image := range l.Images {
			if image.Has(arch) {
				blobs = append(blobs, image.Blobs[arch]...)
			}
		}
	}
	for _, addon := range l.Addons {
		for _, delivered := range []*store.Blob{addon.Delivered, addon.DeliveredCRDs} {
			if delivered != nil {
				blobs = append(blobs, *delivered)
			}
		}
	}
	empty := store.BlobOf(nil)
	return slices.DeleteFunc(blobs, func(blob store.Blob) bool { return blob == empty })
}

func (p Platform) layers() []store.Blob {
	var blobs []store.Blob
	if p.Tarball != nil {
		blobs = append(blobs, p.Tarball.Blob())
	}
	for _, archive := range p.ImageArchives {
		blobs = append(blobs, archive.Blob())
	}
	if p.RPM != nil {
		for _, pkg := range p.RPM.Packages {
			blobs = append(blobs, pkg.Blob())
		}
		blobs = append(blobs, p.RPM.Delivered...)
	}
	for _, plugins := range p.CNIPlugins {
		blobs = append(blobs, plugins.Blob())
	}
	for _, delivery := range p.Delivered {
		blobs = append(blobs, delivery.Blob)
	}
	return blobs
}

// Delivers reports whether Delivered has an entry for one of Files.
func (p Platform) Delivers(file Input) bool {
	return slices.ContainsFunc(p.Delivered, func(d Delivery) bool { return d.From == file.Digest })
}

// SamePins reports whether two add-ons pin the same content.
func (a Addon) SamePins(other Addon) bool {
	if a.Chart == nil || other.Chart == nil {
		return a.Chart == other.Chart && slices.Equal(a.Manifests, other.Manifests)
	}
	return a.Chart.Digest == other.Chart.Digest && slices.Equal(a.Chart.Dependencies, other.Chart.Dependencies)
}
