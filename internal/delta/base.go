// Package delta says which blobs a site already has, from its bundle or from that bundle's lock.
package delta

import (
	"context"

	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Base is what a delta leaves out.
type Base struct {
	// Root is the artifact's digest. It is empty when only a lock is known.
	Root store.Digest
	// Lock is the digest of the lock as it lies in the bundle. It is empty for any other artifact.
	Lock store.Digest
	// Blobs gives the size of each blob that the base surely holds, manifests included.
	Blobs map[store.Digest]int64
}

// OfArtifact reads only the manifests under root. Signatures are no part of a base.
func OfArtifact(ctx context.Context, src oci.Source, root oci.Descriptor) (Base, error) {
	graph, err := oci.Walk(ctx, src, root)
	if err != nil {
		return Base{}, err
	}
	base := Base{Root: root.Digest, Blobs: map[store.Digest]int64{}}
	for _, manifest := range graph.Manifests {
		base.Blobs[manifest.Digest] = manifest.Size
	}
	for _, blob := range graph.Blobs {
		base.Blobs[blob.Digest] = blob.Size
		if blob.MediaType == bundle.LockType && base.Lock == "" {
			base.Lock = blob.Digest
		}
	}
	return base, nil
}
