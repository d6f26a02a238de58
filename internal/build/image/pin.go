package image

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Pin finds the manifest for each of arches, without pulling any layer. It keeps the digest of previous, which may be
// nil. If previous covers exactly these arches, Pin makes no request; otherwise it calls mayChange first.
//
// The error matches registry.ErrNotFound only if ref does not exist. A missing architecture is listed in Lacks.
func Pin(ctx context.Context, src Sources, ref string, arches []rke2.Arch, previous *lock.Image, mayChange func(what string) error) (lock.Image, error) {
	parsed, err := imageref.Parse(ref)
	if err != nil {
		return lock.Image{}, err
	}
	if parsed.Tag == "" && parsed.Digest == "" {
		return lock.Image{}, failure.Input.Errorf("the image %s has neither a tag nor a digest; add one", ref)
	}
	arches = slices.Compact(slices.Sorted(slices.Values(arches)))
	var known lock.Image
	if previous != nil && previous.Digest != "" && (parsed.Digest == "" || parsed.Digest == previous.Digest) {
		known = *previous
	}
	pinned := lock.Image{Ref: ref, Digest: known.Digest}

	covered := !slices.ContainsFunc(arches, func(arch rke2.Arch) bool { return !known.Covers(arch) })
	if known.Ref == ref && covered && len(known.Manifests)+len(known.Lacks) == len(arches) {
		return known, nil
	}
	if err := mayChange("the image " + ref); err != nil {
		return lock.Image{}, err
	}
	if pinned.Digest == "" {
		data, err := src.manifest(ctx, parsed)
		if err != nil {
			return lock.Image{}, err
		}
		pinned.Digest = store.BlobOf(data).Digest
	}
	manifests, blobs := map[rke2.Arch]store.Digest{}, map[rke2.Arch][]store.Blob{}
	for _, arch := range arches {
		manifest, parts := known.Manifests[arch], known.Blobs[arch]
		if !known.Covers(arch) {
			s, err := src.reader(ctx, parsed).selectFor(pinned.Digest, arch)
			if err != nil {
				return lock.Image{}, fmt.Errorf("image %s: %w", ref, incomplete(err))
			}
			if s != nil {
				manifest, parts = s.manifest().Digest, s.parts()
			}
		}
		if manifest == "" {
			pinned.Lacks = append(pinned.Lacks, arch)
		} else {
			manifests[arch], pinned.Manifests = manifest, manifests
			blobs[arch], pinned.Blobs = parts, blobs
		}
	}
	return pinned, nil
}
