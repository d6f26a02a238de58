// Package delta works out which blobs a site already has, from its old bundle, lock or update.
package delta

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Base is the set of blobs that a site certainly has, which a delta leaves out. The zero value is empty.
type Base struct {
	// Root is the artifact's digest. It is empty if only a lock is known.
	Root store.Digest
	// Lock is the digest of the bundle's lock. It is empty for any other artifact.
	Lock store.Digest
	// Unlisted names the unchanged add-ons ("the add-on NAME") that a delta must carry anyway. These mix downloaded and
	// local manifests, so the lock does not list their layer.
	Unlisted []string

	held map[store.Digest]bool
}

// Holds reports whether the site surely has a blob or a manifest.
func (b Base) Holds(d store.Digest) bool { return b.held[d] }

// OfArtifact returns all blobs under root, without signatures. It reads only manifests, so src may itself be a delta.
func OfArtifact(ctx context.Context, src oci.Source, root oci.Descriptor) (Base, error) {
	graph, err := oci.Walk(ctx, src, root)
	if err != nil {
		return Base{}, err
	}
	base := Base{Root: root.Digest, held: map[store.Digest]bool{}}
	for _, manifest := range graph.Manifests {
		base.held[manifest.Digest] = true
	}
	for _, blob := range graph.Blobs {
		base.held[blob.Digest] = true
		if blob.MediaType == bundle.LockType && base.Lock == "" {
			base.Lock = blob.Digest
		}
	}
	return base, nil
}
