package delta

import (
	"context"
	"errors"
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/ship/patcher"
	"github.com/bundler/bundler/pkg/store"
)

// PatchBundle is Revision.Patch for two bundles. Package bundlepatch reads what it writes.
func PatchBundle(ctx context.Context, old, next *bundle.Bundle, o PatchOptions, out io.Writer) (_ map[store.Digest]bool, err error) {
	p := &bundlePatcher{PatchOptions: o, old: old, recipes: map[store.Digest]patch.Recipe{}, replaces: map[store.Digest]bool{}}
	before, err := old.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	after, err := next.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	if p.diffs, err = scratch.New(o.Dir); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, p.diffs.Close()) }()

	p.pieces = oldPieces(before, after)
	for _, group := range groupTargets(p.targets(after)) {
		if err := p.addGroup(ctx, group); err != nil {
			return nil, err
		}
	}
	return p.replaces, patch.Write(out, p.recipes)
}

type bundlePatcher struct {
	PatchOptions
	old    *bundle.Bundle
	pieces []*oldPiece

	// diffs holds the diffs of all recipes.
	diffs    *scratch.File
	recipes  map[store.Digest]patch.Recipe
	replaces map[store.Digest]bool
}

// workbench is the patcher and the scratch space for one group of targets.
type workbench struct {
	*bundlePatcher
	maker *patcher.Maker
	space *scratch.File
	// accepted has the diffs that have been copied out of the maker.
	accepted map[*patch.Diff]bool
}

// addGroup adds the recipes for targets that the same nodes need, out of content that all of those nodes hold.
func (p *bundlePatcher) addGroup(ctx context.Context, group []*target) (err error) {
	// Free this maker's buffers before the next one allocates its own.
	defer runtime.GC()
	w := &workbench{bundlePatcher: p, accepted: map[*patch.Diff]bool{}}
	if w.space, err = scratch.New(p.Dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.space.Close()) }()
	if w.maker, err = patcher.New(p.Dir, patch.Encoders()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.maker.Close()) }()

	held := slices.DeleteFunc(slices.Clone(p.pieces), func(piece *oldPiece) bool { return !piece.holders.includes(group[0].needers) })
	if group[0].way == repacked {
		return w.addArchives(ctx, group, held)
	}
	return w.addLayers(ctx, group, held)
}

// requireOld fails if the old bundle is a delta or a patch that leaves out the piece.
func (p *bundlePatcher) requireOld(piece *oldPiece) error {
	for _, layer := range piece.Layers() {
		if oci.Omits(p.old.Source, layer) {
			return failure.Input.Errorf("--since: a patch is made from the old content of %s, which that delta or patch leaves out; "+
				"give --since the whole old bundle, such as its build's directory or a full export, or leave out --patch", piece.Path)
		}
	}
	return nil
}

// recipeOverhead is about what a recipe adds to the patch's index.
const recipeOverhead = 128

// offer replaces a layer with recipes, if they save at least a quarter of it.
func (w *workbench) offer(t *target, recipes map[store.Digest]patch.Recipe) error {
	cost, fresh := int64(len(recipes)*recipeOverhead), map[*patch.Diff]bool{}
	for _, recipe := range recipes {
		eachDiff(recipe.Steps, func(d *patch.Diff) {
			if !w.accepted[d] && !fresh[d] {
				fresh[d], cost = true, cost+d.Data.Size()
			}
		})
	}
	if cost > t.layer.Size-t.layer.Size/4 {
		return nil
	}
	for d := range fresh {
		// The maker's files are closed before the patch is written.
		data, err := w.diffs.Add(io.NewSectionReader(d.Data, 0, d.Data.Size()))
		if err != nil {
			return err
		}
		d.Data, w.accepted[d] = data, true
	}
	maps.Copy(w.recipes, recipes)
	w.replaces[t.layer.Digest] = true
	return nil
}

func eachDiff(steps []patch.Step, visit func(*patch.Diff)) {
	for _, step := range steps {
		if step.Diff != nil {
			visit(step.Diff)
		}
		eachDiff(step.Steps, visit)
	}
}

// copyOf returns a recipe for old content as it is.
func (w *workbench) copyOf(ctx context.Context, source *patch.Source) (patch.Recipe, error) {
	size := source.Content.Size()
	steps, err := w.maker.Steps(ctx, func(s *patcher.Script) error { return s.Copy(source, 0, size) })
	return patch.Recipe{Size: size, Steps: steps}, err
}
