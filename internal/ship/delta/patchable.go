package delta

import (
	"context"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Patchable estimates how many bytes of the layers that a delta carries are new versions of something in r, and so
// would shrink in a patch. It reads no layer.
func (r Revision) Patchable(ctx context.Context, next artifact.Artifact, carried []oci.Descriptor) (int64, error) {
	carried = slices.DeleteFunc(slices.Clone(carried), func(d oci.Descriptor) bool { return !mayShrink(d) })
	switch {
	case next.Kind != artifact.KindBundle && next.Kind != artifact.KindUpdate:
		return 0, nil
	case r.Lock != nil:
		// Of what a lock pins, only RKE2's archives are sure to have an old version.
		return oci.TotalSize(slices.DeleteFunc(carried, func(d oci.Descriptor) bool {
			_, isArchive := bundle.ContentsOf(d)
			return !isArchive
		})), nil
	}
	stays, err := OfArtifact(ctx, next.Source, next.Root)
	if err != nil {
		return 0, err
	}
	old, err := r.patchStarts(ctx)
	var replaced int64
	counted := map[store.Digest]bool{}
	for _, d := range old {
		if mayShrink(d) && !stays.Holds(d.Digest) && !counted[d.Digest] {
			counted[d.Digest], replaced = true, replaced+d.Size
		}
	}
	return min(oci.TotalSize(carried), replaced), err
}

// patchStarts lists the blobs that a patch can start from. A root whose program follows no patches offers none.
func (r Revision) patchStarts(ctx context.Context) (blobs []oci.Descriptor, _ error) {
	old, err := r.Artifact.Update()
	if err != nil {
		all, err := oci.Walk(ctx, r.Artifact.Source, r.Artifact.Root)
		return all.Blobs, err
	}
	platforms, err := old.Platforms(ctx)
	for _, p := range platforms {
		if p.FollowsPatches() {
			blobs = append(blobs, p.Chunks()...)
		}
	}
	return blobs, err
}

// mayShrink is false for an RPM, which travels whole.
func mayShrink(layer oci.Descriptor) bool {
	return path.Ext(layer.Annotations[oci.AnnotationTitle]) != ".rpm"
}
