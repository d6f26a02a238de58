package generation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/pkg/store"
)

// planPatch makes sure that the source's patch, if it has one, can give the entries, and adds the space for that.
func (r *run) planPatch(ctx context.Context, from *source, entries []bundle.Entry, w *work) error {
	recipes, err := export.PatchOf(ctx, from.bundle.Source)
	if recipes == nil {
		return explainDamage(err)
	}
	old := bundlepatch.Old{Pool: &patchPool{poolIndex: poolIndex{run: r}}, Bases: r.Bases}
	from.job, err = bundlepatch.NewJob(ctx, from.bundle.Source, recipes, from.platform, entries, old)
	if errors.Is(err, bundlepatch.ErrLacksBase) {
		return r.explainLack(err)
	}
	if from.job == nil {
		return explainDamage(err)
	}
	w.need(imagePoolDir+"/scratch", from.job.Scratch)
	for _, entry := range entries {
		if from.job.Repacks(entry) {
			// The node's encoder is faster than upstream's, and packs less tightly.
			w.need(imagePoolDir+"/repacked", entry.Size/2)
		}
	}
	return nil
}

// startPatch unpacks the old content on the filesystem of the pool, which a new node has yet to create.
func (r *run) startPatch(ctx context.Context, job *bundlepatch.Job) error {
	if job == nil {
		return nil
	}
	dir, err := r.disk.Resolve(imagePoolDir)
	if err != nil {
		return err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
			break
		}
	}
	r.Stepf("Rebuilding what the patch changes")
	return nodestate.NeedsOwner(job.Start(ctx, dir))
}

// patchPool is the bundlepatch.Pool of a node.
type patchPool struct{ poolIndex }

func (p *patchPool) Piece(ctx context.Context, blob store.Blob) (io.ReaderAt, bool) {
	at, found := p.find(ctx, blob, "")
	if !found {
		return nil, false
	}
	file, err := p.keepOpen(at.name)
	return io.NewSectionReader(file, at.offset, at.size), err == nil
}

func (p *patchPool) Archive(digest store.Digest) (*io.SectionReader, string, bool) {
	for _, f := range slices.CompactFunc(p.state.archivesFor(digest), func(a, b file) bool { return a.pooled() == b.pooled() }) {
		if blob, err := p.disk.Hash(f.pooled()); err == nil && blob == f.Content() {
			file, err := p.keepOpen(f.pooled())
			return io.NewSectionReader(file, 0, f.Size), f.Path, err == nil
		}
	}
	return nil, "", false
}

// keepOpen opens a file of the pool, which stays open until closePooled.
func (r *run) keepOpen(name string) (*os.File, error) {
	if file := r.opened[name]; file != nil {
		return file, nil
	}
	file, err := r.disk.Open(name)
	if err == nil {
		r.opened[name] = file
	}
	return file, err
}

func (r *run) closePooled() {
	for name, file := range r.opened {
		_ = file.Close()
		delete(r.opened, name)
	}
}

// explainLack adds what the node runs, and the remedy, to the error of a delta or a patch that lacks its base.
func (r *run) explainLack(err error) error {
	has := "has no bundle yet"
	if g := r.state.Current; g != nil {
		has = fmt.Sprintf("runs %s, and lacks that or holds it damaged", g.Digest)
	}
	return fmt.Errorf("%w\nthis node %s; nothing was changed. Apply the base first, name it with --base, or bring a full export", err, has)
}
