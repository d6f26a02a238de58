// Package delta says which blobs a site already has, from its bundle or from that bundle's lock.
package delta

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Base is what a delta leaves out. It names only what the site surely has. The zero value holds nothing.
type Base struct {
	// Root is the artifact's digest. It is empty if only a lock is known.
	Root store.Digest
	// Lock is the digest of the lock as it lies in the bundle. It is empty for any other artifact.
	Lock store.Digest
	// Unlisted names what must travel whole although the site may have much of it, since the
	// lock does not list its blobs: "the image REF", "the add-on NAME" and the like.
	Unlisted []string

	held map[store.Digest]bool
}

// Holds reports whether the site surely has a blob or a manifest.
func (b Base) Holds(d store.Digest) bool { return b.held[d] }

// OfArtifact reads only the manifests under root, so src may itself be a delta. Signatures are no part of a base.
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
