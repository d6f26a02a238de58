package oci

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/base/userfile"
)

// Publish replaces the destination with the prepared layout, and keeps it locked until Finish or Abort. It is a
// userfile.Step, so that several outputs can change together.
func (w *Writer) Publish() (undo func() error, err error) {
	undo, err = w.publish(exchange)
	return undo, w.describe(err)
}

// Finish deletes what Publish replaced.
func (w *Writer) Finish() error {
	defer w.Abort()
	if !w.merged {
		return nil
	}
	removeTempFiles(w.dir)
	return w.describe(prune(w.dir, w.keepBlobs))
}

func (w *Writer) describe(err error) error {
	if err != nil {
		return fmt.Errorf("writing %s: %w", w.dir, err)
	}
	return nil
}

func (w *Writer) publish(exchange func(a, b string) error) (undo func() error, err error) {
	work, parent := w.work.Dir, filepath.Dir(w.dir)
	sibling := filepath.Dir(work) != w.dir && len(w.inPlace) == 0
	if sibling {
		err = w.openWork()
		if err != nil {
			return nil, err
		}
		// The rename succeeds only if the destination does not exist, so nothing is lost.
		if os.Rename(work, w.dir) == nil {
			return func() error { return os.Rename(w.dir, work) }, userfile.Sync(parent)
		}
	}
	w.destination, err = w.lockDestination()
	if errors.Is(err, fs.ErrNotExist) && len(w.linked) > 0 {
		// The destination was deleted meanwhile, and the store still has its blobs.
		if err := cmp.Or(w.relinkAll(), userfile.Sync(filepath.Join(work, blobsDir))); err != nil {
			return nil, err
		}
		return w.publish(exchange)
	}
	if err == nil {
		err = w.checkInPlace()
	}
	if err != nil {
		return nil, err
	}
	swap := func() error { return exchange(work, w.dir) }
	if sibling && swap() == nil {
		return swap, userfile.Sync(parent)
	}
	return w.merge()
}

// merge replaces the layout without moving its directory: it adds the new blobs, and then renames index.json. A crash
// at any point leaves a complete bundle, and at worst some unused blobs that the next writer removes.
func (w *Writer) merge() (undo func() error, err error) {
	// added lists the new paths for undo to remove, each before its parent directory.
	var added []string
	note := func(name string) {
		_, err := os.Lstat(filepath.Join(w.dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			added = append(added, filepath.Join(w.dir, name))
		}
	}
	for name := range w.keepBlobs {
		if _, ok := w.inPlace[name]; !ok {
			note(filepath.Join(blobsDir, name))
		}
	}
	for _, name := range []string{blobsDir, filepath.Dir(blobsDir), MarkerFile, IndexFile} {
		note(name)
	}
	var restoreIndex func() error
	undo = func() error {
		if restoreIndex != nil {
			err := restoreIndex()
			if err != nil {
				return err
			}
		}
		for _, path := range added {
			_ = os.Remove(path)
		}
		return nil
	}
	err = w.addBlobs()
	if err == nil {
		restoreIndex, err = userfile.Replace(filepath.Join(w.work.Dir, IndexFile), filepath.Join(w.dir, IndexFile))()
	}
	w.merged = err == nil
	return undo, err
}

// addBlobs moves all but the index from the work directory into the destination.
func (w *Writer) addBlobs() error {
	_, err := os.Lstat(filepath.Join(w.dir, MarkerFile))
	if err != nil {
		// Mark the directory as our layout first. Otherwise, after a crash, the next writer would refuse its blobs.
		err = w.writeMetadata(w.dir, ourIndex([]Descriptor{}))
	}
	if err == nil {
		err = os.MkdirAll(filepath.Join(w.dir, blobsDir), dirMode)
	}
	if err != nil {
		return err
	}
	for name := range w.keepBlobs {
		if _, ok := w.inPlace[name]; ok {
			continue
		}
		err := os.Rename(filepath.Join(w.work.Dir, blobsDir, name), filepath.Join(w.dir, blobsDir, name))
		if err != nil {
			return err
		}
	}
	err = userfile.Sync(filepath.Join(w.dir, blobsDir))
	if err != nil {
		return err
	}
	return os.Rename(filepath.Join(w.work.Dir, MarkerFile), filepath.Join(w.dir, MarkerFile))
}
