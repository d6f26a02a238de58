package delta

import (
	"context"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/ship/diskpatch"
	"github.com/bundler/bundler/internal/ship/patcher"
	"github.com/bundler/bundler/pkg/store"
)

// PatchUpdate is Revision.Patch for two updates. Each root and each kernel image gets one recipe, unless that saves
// less than a tenth of its chunks.
func PatchUpdate(ctx context.Context, old, next *update.Update, o PatchOptions, out io.Writer) (map[store.Digest]bool, error) {
	platforms, err := next.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	u := &updatePatcher{PatchOptions: o, recipes: map[store.Digest]patch.Recipe{}, replaces: map[store.Digest]bool{}}
	if u.space, err = scratch.New(o.Dir); err != nil {
		return nil, err
	}
	defer u.close()
	for _, after := range platforms {
		if err := u.addPlatform(ctx, old, after); err != nil {
			return nil, err
		}
	}
	// Architectures may share a chunk, and it must travel if any of them has no recipe for it.
	for _, chunk := range u.whole {
		delete(u.replaces, chunk.Digest)
	}
	return u.replaces, patch.Write(out, u.recipes)
}

type updatePatcher struct {
	PatchOptions
	space  *scratch.File
	makers []*patcher.Maker

	recipes  map[store.Digest]patch.Recipe
	replaces map[store.Digest]bool
	// whole lists the chunks that a node needs and that no recipe makes for it.
	whole []oci.Descriptor
}

// close frees scratch files, which cannot fail in a way that matters.
func (u *updatePatcher) close() {
	_ = u.space.Close()
	for _, m := range u.makers {
		_ = m.Close()
	}
}

// carried returns those of chunks that a plain delta would carry, each once.
func (u *updatePatcher) carried(chunks []oci.Descriptor) []oci.Descriptor {
	seen := map[store.Digest]bool{}
	return slices.DeleteFunc(slices.Clone(chunks), func(d oci.Descriptor) bool {
		again := seen[d.Digest]
		seen[d.Digest] = true
		return again || u.Holds(d.Digest)
	})
}

func (u *updatePatcher) addPlatform(ctx context.Context, old *update.Update, after *update.Platform) error {
	before, err := u.startOf(ctx, old, after)
	if before == nil {
		u.whole = append(u.whole, u.carried(after.Chunks())...)
		return err
	}
	encoders, err := u.sharedEncoders(before)
	if err != nil {
		return err
	}
	m, err := patcher.New(u.Dir, encoders)
	if err != nil {
		return err
	}
	u.makers = append(u.makers, m)
	defer u.space.Rewind(u.space.Size())
	for i, f := range after.Files() {
		carried := u.carried(f.Chunks)
		if len(carried) == 0 {
			continue
		}
		u.Stepf("Comparing the %s for %s", f.Name, after.Arch)
		recipe, err := u.compare(ctx, m, before, after, i)
		if err != nil {
			return err
		}
		if _, taken := u.recipes[f.Digest]; taken || recipe.Cost() > oci.TotalSize(carried)/10*9 {
			u.whole = append(u.whole, carried...)
			continue
		}
		u.recipes[f.Digest] = recipe
		for _, chunk := range carried {
			u.replaces[chunk.Digest] = true
		}
	}
	return nil
}

// startOf returns the part of old that a patch to after starts from, or nil if there can be no such patch.
func (u *updatePatcher) startOf(ctx context.Context, old *update.Update, after *update.Platform) (*update.Platform, error) {
	if !slices.Contains(old.Arches(), after.Arch) || len(u.carried(after.Chunks())) == 0 {
		return nil, nil
	}
	before, err := old.Platform(ctx, after.Arch)
	switch {
	case err != nil:
		return nil, err
	case !before.FollowsPatches():
		u.Warnf("the update for %s travels as a plain delta, since the bundler-node in the old root is not known to follow this bundler's patches; "+
			"a patch can start from any root that was built with bundler and bundler-node of this release", after.Arch)
		return nil, nil
	case oci.Require(old.Source, before.Chunks()) != nil:
		return nil, failure.Input.Errorf("a patch is made from all of the old update's content, and --since names a delta or a patch; give it the old build's directory or a full export, or leave out --patch")
	}
	return before, nil
}

// sharedEncoders returns the encoders that give the same bytes here as in the old root's program.
func (u *updatePatcher) sharedEncoders(before *update.Platform) (shared []patch.Encoder, _ error) {
	for _, e := range patch.Encoders() {
		own, err := e.Fingerprint()
		if err != nil {
			return nil, err
		}
		if own == before.Patches.Encoders[e] {
			shared = append(shared, e)
		}
	}
	if lacking := len(patch.Encoders()) - len(shared); lacking > 0 {
		u.Warnf("the patch for %s may be larger than it could be, since the bundler-node in the old root is not known to have %s of this bundler; "+
			"the two were built with different versions of Go or of the compression library", before.Arch, words.Count(lacking, "encoder"))
	}
	return shared, nil
}

// compare returns the recipe for the n'th of after's files.
func (u *updatePatcher) compare(ctx context.Context, m *patcher.Maker, before, after *update.Platform, n int) (patch.Recipe, error) {
	from := before.Files()[n]
	old, err := before.Spool(ctx, from, u.space)
	if err != nil {
		return patch.Recipe{}, err
	}
	next, err := after.Spool(ctx, after.Files()[n], u.space)
	if err != nil {
		return patch.Recipe{}, err
	}
	return diskpatch.Recipe(ctx, m, patch.NewSource(patch.Held{Blob: from.Blob}, old), next, u.space)
}
