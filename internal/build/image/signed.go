package image

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// maxManifests bounds the manifests under one index. Docker Hub's official images have up to 20.
const maxManifests = 256

// Root returns the index or manifest that ref names. With a digest that the store has, it makes no request.
func Root(ctx context.Context, src Sources, ref imageref.Reference) (oci.Descriptor, error) {
	data, err := src.manifest(ctx, ref)
	if err != nil {
		return oci.Descriptor{}, err
	}
	doc, err := decodeDocument(data)
	return oci.Describe(doc.mediaType(), data), err
}

// ID returns the digest of the config that arch gets from ref, which has a digest. It is "" if ref lacks that platform.
func ID(ctx context.Context, src Sources, ref imageref.Reference, arch rke2.Arch) (store.Digest, error) {
	s, err := src.reader(ctx, ref).selectFor(ref.Digest, arch)
	if s == nil {
		return "", incomplete(err)
	}
	return s.config.Digest, nil
}

// OtherPlatforms lists all that is under an image's index and that its locked architectures do not use. It stores the
// manifests among that, and FetchOtherPlatforms the rest.
func OtherPlatforms(ctx context.Context, src Sources, ref imageref.Reference, image lock.Image) ([]store.Blob, error) {
	w := otherWalker{read: src.reader(ctx, ref).manifest, known: map[store.Digest]bool{empty.Digest: true}, visited: map[store.Digest]bool{}}
	for _, blob := range slices.Concat(slices.Collect(maps.Values(image.Blobs))...) {
		w.known[blob.Digest] = true
	}
	if err := w.visit(oci.Descriptor{Digest: image.Digest}); err != nil {
		return nil, fmt.Errorf("the other platforms of the signed image %s: %w\nto bundle it without them, set allPlatforms: false in its rule", image.Ref, err)
	}
	return w.others, nil
}

type otherWalker struct {
	read           func(store.Digest) ([]byte, error)
	known, visited map[store.Digest]bool
	others         []store.Blob
}

func (w *otherWalker) visit(d oci.Descriptor) error {
	if w.visited[d.Digest] {
		return nil
	}
	w.visited[d.Digest] = true
	if len(w.visited) > maxManifests {
		return failure.Input.Errorf("it has more than the limit of %d manifests", maxManifests)
	}
	data, err := w.read(d.Digest)
	if err != nil {
		return err
	}
	doc, err := decodeDocument(data)
	if err != nil {
		return err
	}
	parts := []oci.Descriptor{oci.Describe("", data)}
	if doc.Manifests == nil {
		parts = append(append(parts, doc.Config), doc.Layers...)
	}
	for _, part := range slices.Concat(parts, doc.Manifests) {
		if err := part.Check(); err != nil {
			return err
		}
		if isForeign(part) {
			return failure.Input.Errorf("its layer %s is foreign: it is kept outside the registry, and may not be redistributed", part.Digest)
		}
	}
	for _, part := range parts {
		if !w.known[part.Digest] {
			w.known[part.Digest], w.others = true, append(w.others, part.Blob())
		}
	}
	for _, child := range doc.Manifests {
		if err := w.visit(child); err != nil {
			return err
		}
	}
	return nil
}

func isForeign(layer oci.Descriptor) bool {
	return strings.Contains(layer.MediaType, ".foreign.") || strings.Contains(layer.MediaType, ".nondistributable.")
}

// FetchOtherPlatforms downloads what the store lacks of the signed images' other platforms.
func FetchOtherPlatforms(ctx context.Context, src Sources, images []lock.Verified) error {
	var needs []need
	for _, image := range images {
		ref, err := imageref.Parse(image.Ref)
		if err != nil {
			return err
		}
		for _, blob := range image.OtherPlatforms {
			needs = append(needs, need{oci.Descriptor{Digest: blob.Digest, Size: blob.Size}, ref})
		}
	}
	return src.fetch(ctx, needs)
}
