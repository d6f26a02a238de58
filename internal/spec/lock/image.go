package lock

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Image pins a container image.
type Image struct {
	Ref string `json:"ref"` // fully qualified, with a tag, a digest or both
	// Digest is of the index or manifest that Ref names.
	Digest store.Digest `json:"digest"`
	// Manifests holds the digest of each locked architecture's manifest.
	Manifests map[rke2.Arch]store.Digest `json:"manifests,omitempty"`
	// Lacks lists the locked architectures that the image is not built for, so that builds need not check again.
	Lacks []rke2.Arch `json:"lacks,omitempty"`
	// Blobs lists each architecture's indexes, manifest, config and layers.
	Blobs map[rke2.Arch][]store.Blob `json:"blobs,omitempty"`
}

// Has reports whether the image is locked for arch, and runs on it.
func (i Image) Has(arch rke2.Arch) bool { return i.Manifests[arch] != "" }

// Covers reports whether the lock knows if the image runs on arch.
func (i Image) Covers(arch rke2.Arch) bool { return i.Has(arch) || slices.Contains(i.Lacks, arch) }

// Repository returns Ref without its tag and digest.
func (i Image) Repository() string {
	name, _, _ := strings.Cut(i.Ref, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		return name[:colon]
	}
	return name
}

// UsedImage pins an image that is not in RKE2's archives.
type UsedImage struct {
	Image
	// For lists what needs the image: add-ons by name, "include" or "rke2".
	For []string `json:"for"`
}

// PinnedImages returns Images without their For fields.
func (l *Lock) PinnedImages() []Image {
	images := make([]Image, len(l.Images))
	for i, used := range l.Images {
		images[i] = used.Image
	}
	return images
}
