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
// would shrink in a patch. It reads only manifests.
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
	old, err := oci.Walk(ctx, r.Artifact.Source, r.Artifact.Root)
	var replaced int64
	counted := map[store.Digest]bool{}
	for _, d := range old.Blobs {
		if mayShrink(d) && !stays.Holds(d.Digest) && !counted[d.Digest] {
			counted[d.Digest], replaced = true, replaced+d.Size
		}
	}
	return min(oci.TotalSize(carried), replaced), err
}

// mayShrink is false for an RPM, which travels whole.
func mayShrink(layer oci.Descriptor) bool {
	return path.Ext(layer.Annotations[oci.AnnotationTitle]) != ".rpm"
}
