package oci

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/pkg/store"
)

// Link adds a blob of the store, without copying it where the filesystem allows. If the destination holds it as a hard
// link to the store's own file, a new link would be that same file, so the blob stays where it is.
func (w *Writer) Link(s *store.Store, blob store.Blob) error {
	if err := (Descriptor{Digest: blob.Digest, Size: blob.Size}).Check(); err != nil {
		return err
	}
	name := blob.Digest.Hex()
	old, err := os.Lstat(BlobPath(w.dir, blob.Digest))
	// The count of links guards against a filesystem whose inode numbers are not unique.
	if err == nil && old.Sys().(*syscall.Stat_t).Nlink > 1 && s.IsLink(blob.Digest, old) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.inPlace[name], w.linked[name] = old.Size(), s
		return nil
	}
	if _, err := os.Lstat(BlobPath(w.work.Dir, blob.Digest)); err == nil {
		return nil
	}
	if err := w.linker(s).Link(blob.Digest, name); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (w *Writer) linker(s *store.Store) *store.Linker {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.linkers[s] == nil {
		w.linkers[s] = s.Linker(filepath.Join(w.work.Dir, blobsDir))
	}
	return w.linkers[s]
}

// relinkUnlessHeld completes the work directory unless the destination holds root already, so that one artifact
// replaces another in a single rename.
func (w *Writer) relinkUnlessHeld(root Descriptor) error {
	_, err := os.Lstat(BlobPath(w.dir, root.Digest))
	if err == nil && unix.Access(w.dir, unix.W_OK) == nil && unix.Access(filepath.Join(w.dir, blobsDir), unix.W_OK) == nil {
		return nil
	}
	return w.relinkAll()
}

func (w *Writer) relinkAll() error {
	for name := range w.linked {
		if err := w.relink(name); err != nil {
			return err
		}
	}
	return nil
}

// relink puts a blob that Link left in place into the work directory after all.
func (w *Writer) relink(name string) error {
	s, digest, path := w.linked[name], store.Digest("sha256:"+name), filepath.Join(w.work.Dir, blobsDir, name)
	delete(w.linked, name)
	delete(w.inPlace, name)
	if err := w.linker(s).Link(digest, name); err != nil {
		return err
	}
	// The store's file was synced when the destination got it, but a copy is new.
	if info, err := os.Lstat(path); err == nil && s.IsLink(digest, info) {
		return nil
	}
	return syncAll([]string{path})
}
