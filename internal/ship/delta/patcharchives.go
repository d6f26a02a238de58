package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/pkg/store"
)

// unpacked is what an archive of RKE2's shares with any that stands for it.
type unpacked struct {
	blobs repack.Blobs
	// needed lists the listing, the configs and the layers, in that order.
	needed []store.Digest
}

// addArchives describes RKE2's new image archives by the ones that they take the place of.
func (w *workbench) addArchives(ctx context.Context, group []*target, held []*oldPiece) error {
	sources, order, err := w.unpackOld(ctx, held)
	if err != nil || len(order) == 0 {
		return err
	}
	archives, stays := map[*target]*unpacked{}, map[store.Digest]bool{}
	for _, t := range group {
		if archives[t], err = w.unpack(ctx, t.platform, t.entries[0], "travels whole"); err != nil {
			return err
		}
		for _, d := range archives[t].needed {
			stays[d] = true
		}
	}
	for _, d := range order {
		// A blob that has not changed is copied by its digest, and tells little about the others.
		if !stays[d] {
			if err := w.maker.Learn(ctx, sources[d], ""); err != nil {
				return err
			}
		}
	}
	made := map[store.Digest]patch.Recipe{}
	for _, t := range group {
		if err := w.addArchive(ctx, t, archives[t], sources, made); err != nil {
			return err
		}
	}
	return nil
}

// unpackOld returns the blobs of the archives that the new bundle drops, and their digests in a fixed order.
func (w *workbench) unpackOld(ctx context.Context, held []*oldPiece) (sources map[store.Digest]*patch.Source, order []store.Digest, _ error) {
	sources = map[store.Digest]*patch.Source{}
	for _, piece := range held {
		if !piece.gone || !bundlepatch.IsImageArchive(piece.Entry) {
			continue
		}
		if err := w.requireOld(piece); err != nil {
			return nil, nil, err
		}
		old, err := w.unpack(ctx, piece.platform, piece.Entry, "is of no use to the patch")
		if err != nil {
			return nil, nil, fmt.Errorf("--since: %w", err)
		}
		for _, d := range old.needed {
			if blob := old.blobs[d]; sources[d] == nil {
				sources[d] = patch.NewSource(patch.Held{Blob: store.Blob{Digest: d, Size: blob.Size()}, Archive: piece.Digest}, blob)
				order = append(order, d)
			}
		}
	}
	return sources, order, nil
}

// addArchive keeps its recipes in made, since archives share layers.
func (w *workbench) addArchive(ctx context.Context, t *target, a *unpacked, sources map[store.Digest]*patch.Source, made map[store.Digest]patch.Recipe) error {
	if len(a.needed) == 0 {
		return nil
	}
	w.Stepf("Comparing %s", path.Base(t.entries[0].Path))
	recipes := map[store.Digest]patch.Recipe{}
	for _, d := range a.needed {
		recipe, known := made[d]
		var err error
		switch {
		case known:
		case sources[d] != nil:
			recipe, err = w.copyOf(ctx, sources[d])
		default:
			recipe, err = w.maker.Make(ctx, a.blobs[d], "")
		}
		if err != nil {
			return err
		}
		made[d], recipes[bundlepatch.Key(t.layer.Digest, d)] = recipe, recipe
	}
	return w.offer(t, recipes)
}

// unpack adds an archive's blobs to the scratch space. If its images cannot be put together from them, it warns with
// the consequence, and returns none.
func (w *workbench) unpack(ctx context.Context, platform *bundle.Platform, entry bundle.Entry, consequence string) (*unpacked, error) {
	w.Stepf("Unpacking %s", path.Base(entry.Path))
	a, members := &unpacked{}, map[store.Digest]bool{}
	var unfit error
	err := bundlepatch.ReadWhole(ctx, platform, entry, func(content io.Reader) error {
		a.blobs, unfit = repack.Unpack(content, entry.Path, w.space, func(d store.Digest) bool {
			members[d] = true
			return true
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	contents, signed := bundle.ContentsOf(platform.Layer(entry.Digest))
	if unfit == nil && !signed {
		contents, unfit = unsignedContents(a.blobs, members)
	}
	if unfit == nil {
		unfit = a.prove(contents)
	}
	if _, ofFile := errors.AsType[*fs.PathError](unfit); ofFile {
		return nil, unfit
	}
	if unfit != nil && ctx.Err() == nil {
		w.Warnf("%s %s: %v", path.Base(entry.Path), consequence, unfit)
	}
	return a, ctx.Err()
}

// unsignedContents returns the contents of an archive whose bundle does not state them. Its listing is the one blob
// that was no member.
func unsignedContents(blobs repack.Blobs, members map[store.Digest]bool) (archive.Contents, error) {
	for _, d := range slices.Sorted(maps.Keys(blobs)) {
		if !members[d] {
			return archive.Contents{Listing: d, Size: archive.Images.Bytes}, nil
		}
	}
	return archive.Contents{}, failure.Input.Errorf("the config of one of its images is missing")
}

// prove writes the archive as a node would, and only then sets needed.
func (a *unpacked) prove(contents archive.Contents) error {
	plan, err := repack.NewPlan(contents, a.blobs.Open)
	if err == nil {
		err = plan.WriteTar(io.Discard)
	}
	if err == nil {
		a.needed = append([]store.Digest{contents.Listing}, plan.Blobs...)
	}
	return err
}
