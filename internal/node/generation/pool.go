package generation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const poolMode = 0o644

// pooled returns where the pool keeps the file's content, or "" if it has none.
func (f file) pooled() string {
	if f.Size == 0 {
		return ""
	}
	dir := poolDir
	if inImages(f.Path) {
		dir = imagePoolDir
	}
	return dir + "/" + cmp.Or(f.Recipe, f.Digest).Hex()
}

// verifyPooled hashes the pool's copy of a file, and returns nil if it is missing or damaged.
func (r *run) verifyPooled(f file) (fs.FileInfo, error) {
	info, err := r.disk.Lstat(f.pooled())
	if info == nil || !info.Mode().IsRegular() || info.Size() != f.Size || layout.ModeOf(info.Mode()) != poolMode {
		return nil, err
	}
	if owned, err := r.disk.Owned(info, layout.Entry{}); !owned {
		return nil, err
	}
	if blob, err := r.disk.Hash(f.pooled()); err != nil || blob != f.Content() {
		return nil, nil //nolint:nilerr // an unreadable copy is replaced like a damaged one
	}
	return info, nil
}

// fillPool verifies the whole bundle, and adds what the pool lacks. On failure it removes what it added.
func (r *run) fillPool(ctx context.Context, from source, w *work) error {
	r.Stepf("Verifying %s", w.to.Name)
	if r.DryRun {
		return r.scanSource(ctx, from, w)
	}
	if err := r.beginWriting(); err != nil {
		return err
	}
	pooled := map[string]store.Blob{}
	err := r.startPatch(ctx, from.job)
	if err == nil {
		err = from.read(ctx, w.to.Role, w.unpooled, bundlepatch.Packed, func(f file, content io.Reader) (err error) {
			pooled[f.pooled()], err = r.pool(f, content, from.repacks(f))
			return err
		})
	}
	if err != nil {
		tidy := r.undoFill()
		if errors.Is(err, ctx.Err()) {
			return err
		}
		return errors.Join(err, tidy)
	}
	for i, f := range w.to.Files {
		if blob, ok := pooled[f.pooled()]; ok && f.Recipe != "" {
			w.to.Files[i].Digest = blob.Digest
		}
	}
	for _, f := range w.unpooled {
		if f.mayBeRepacked() {
			r.replaceContent(w, f, pooled[f.pooled()])
		}
	}
	return nil
}

// pool adds a file's verified content to the pool, and returns its digest and size.
func (r *run) pool(f file, content io.Reader, repacked bool) (store.Blob, error) {
	if err := r.makePrivate(path.Dir(f.pooled())); err != nil {
		return store.Blob{}, err
	}
	if repacked {
		return r.poolRepacked(f, content)
	}
	f = f.asInBundle()
	entry := layout.NewFile(f.pooled(), poolMode, f.Content())
	if f.Recipe == "" {
		return f.Content(), r.disk.Put(entry, content)
	}
	var hasher store.Hasher
	err := r.disk.Put(entry, io.TeeReader(content, &hasher))
	return hasher.Blob(), err
}

// scanSource is fillPool for a dry run. It follows a patch's recipes too, but does not compress what they make.
func (r *run) scanSource(ctx context.Context, from source, w *work) error {
	if err := r.startPatch(ctx, from.job); err != nil {
		return err
	}
	return from.read(ctx, w.to.Role, w.unpooled, bundlepatch.Plain, func(f file, content io.Reader) error {
		if from.repacks(f) {
			f.Path = strings.TrimSuffix(f.Path, path.Ext(f.Path))
		}
		return r.scan(f, content)
	})
}

// undoFill removes what fillPool added for a generation that the state does not list.
func (r *run) undoFill() error {
	err := r.prune()
	for _, dir := range slices.Backward(r.fresh) {
		err = cmp.Or(err, r.disk.Remove(dir))
	}
	if err == nil && r.freshRoot {
		return os.Remove(r.Host.Root)
	}
	return err
}

// place writes one entry of a generation to its path.
func (r *run) place(f file) error {
	switch {
	case f.pooled() == "":
		return r.disk.Put(f.Entry, bytes.NewReader(nil))
	case f.linked() && r.locate(f) == f.pooled():
		return r.disk.Link(f.pooled(), f.Path)
	}
	content, err := r.content(f)
	if err != nil {
		return err
	}
	defer content.Close()
	return r.disk.Put(f.Entry, content)
}

// prune removes the content, the saved files and the secrets that the state no longer names.
func (r *run) prune() error {
	keep := map[string]bool{stateFile: true}
	for _, g := range r.state.generations() {
		for _, f := range g.kept() {
			keep[f.pooled()] = true
		}
	}
	for name, owned := range r.state.Owned {
		keep[savedPath(name)] = owned.Saved
	}
	for _, dir := range []string{stateDir, poolDir, imagePoolDir, savedDir} {
		entries, err := r.disk.List(dir)
		for _, entry := range entries {
			if name := dir + "/" + entry.Name(); err == nil && !keep[name] {
				err = r.disk.Remove(name)
			}
		}
		if err != nil {
			return err
		}
	}
	return r.pruneSecrets()
}

// content opens the node's own copy of a generation's file.
func (r *run) content(f file) (io.ReadCloser, error) {
	if data, ok := r.texts[f.pooled()]; ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	switch {
	case f.Type == layout.File && f.Size == 0:
		return io.NopCloser(bytes.NewReader(nil)), nil
	case f.Type == layout.Symlink:
		// A disk's archives are symlinks into its root.
		return r.disk.Open(f.Path)
	}
	return r.disk.Open(r.locate(f))
}

// text returns a manifest or a settings file. Those are the only files outside the pool that a dry run can read.
func (r *run) text(f file) ([]byte, error) {
	content, err := r.content(f)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, kube.MaxSize+1))
}

// scan verifies a file in a dry run, which fills no pool, and keeps in memory what the plan needs of it.
func (r *run) scan(f file, content io.Reader) (err error) {
	switch {
	case inImages(f.Path):
		// An archive that cannot be read has no images for RKE2 either.
		r.listed[f.pooled()], _ = imagestore.List(content, f.Path)
	case rootdir.Beneath(f.Path, layout.ManifestsDir), rootdir.Beneath(f.Path, "/etc") && f.Size <= kube.MaxSize:
		r.texts[f.pooled()], err = io.ReadAll(content)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	return err
}
