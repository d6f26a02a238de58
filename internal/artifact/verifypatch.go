package artifact

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/pkg/store"
)

// Bundles returns the bundles among artifacts.
func Bundles(artifacts []Artifact) (bundles []*bundle.Bundle) {
	for _, a := range artifacts {
		if a.Kind == KindBundle {
			bundles = append(bundles, a.bundle)
		}
	}
	return bundles
}

// Evidence returns the sizes of the layers that a bundle holds only for registries, and that a patch leaves out.
func (a Artifact) Evidence(ctx context.Context) (map[store.Digest]int64, error) {
	if a.Kind != KindBundle {
		return nil, nil
	}
	platforms, err := a.bundle.Platforms(ctx)
	sizes := map[store.Digest]int64{}
	var others []store.Digest
	for _, platform := range platforms {
		for _, layer := range platform.Layers {
			if layer.MediaType == bundle.EvidenceType {
				sizes[layer.Digest] = layer.Size
			} else {
				others = append(others, layer.Digest)
			}
		}
	}
	// One architecture may install what is only evidence for another.
	for _, digest := range others {
		delete(sizes, digest)
	}
	return sizes, err
}

// checkPatch checks a patch against its export's checksum. With bases it also follows the recipes, and counts the
// layers that they stand for as checked.
func (a Artifact) checkPatch(ctx context.Context, bases []Artifact, totals *oci.Totals) error {
	recipes, err := export.PatchOf(ctx, a.Source)
	if recipes == nil {
		return err
	}
	evidence, err := a.Evidence(ctx)
	for digest, size := range evidence {
		if oci.Omits(a.Source, digest) {
			totals.Omitted -= size
		}
	}
	if err != nil || len(bases) == 0 {
		return err
	}
	dir := scratch.DefaultDir()
	var layers []oci.Descriptor
	switch a.Kind {
	case KindBundle:
		layers, err = bundlepatch.Check(ctx, a.bundle, recipes, Bundles(bases), dir)
	case KindUpdate:
		layers, err = a.update.CheckPatch(ctx, dir)
	}
	switch {
	case errors.Is(err, bundlepatch.ErrLacksBase):
		return fmt.Errorf("%w, which --base does not hold; name that bundle, whole", err)
	case failure.NoSpace(err):
		return fmt.Errorf("no space is left in %s, where the base is unpacked to check the patch; set TMPDIR to a larger directory", dir)
	case err != nil:
		return err
	}
	size := oci.TotalSize(layers)
	totals.Blobs, totals.Bytes, totals.Omitted = totals.Blobs+len(layers), totals.Bytes+size, totals.Omitted-size
	return nil
}
