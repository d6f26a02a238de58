package oci

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// Keep reuses the blobs that are already intact in w's destination, without copying them, and returns the others.
func (w *Writer) Keep(ctx context.Context, blobs []Descriptor) (lacking []Descriptor, err error) {
	kept := make([]bool, len(blobs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(jobs())
	for i, d := range blobs {
		group.Go(func() error {
			kept[i] = w.keep(ctx, d) == nil
			return ctx.Err()
		})
	}
	err = group.Wait()
	for i, d := range blobs {
		if !kept[i] {
			lacking = append(lacking, d)
		}
	}
	return lacking, err
}

func (w *Writer) keep(ctx context.Context, d Descriptor) error {
	if err := CopyBlob(ctx, io.Discard, dirMedium(w.dir).view(), d); err != nil {
		return err
	}
	if err := os.Link(BlobPath(w.dir, d.Digest), BlobPath(w.work.Dir, d.Digest)); err != nil && !errors.Is(err, fs.ErrExist) {
		// FAT has no links. The blob stays where it is, and the new ones join it there.
		w.mu.Lock()
		defer w.mu.Unlock()
		w.inPlace[d.Digest.Hex()] = d.Size
	}
	return nil
}

// checkInPlace checks that no other writer has removed the blobs that were left in place, and links again those that
// came from a store. The caller holds the lock.
func (w *Writer) checkInPlace() error {
	for name, size := range w.inPlace {
		if info, err := os.Lstat(filepath.Join(w.dir, blobsDir, name)); err == nil && info.Size() == size {
			continue
		}
		if w.linked[name] == nil {
			return errors.New("something else changed the directory meanwhile; run this again")
		}
		if err := w.relink(name); err != nil {
			return err
		}
		if err := w.setAccess(filepath.Join(w.work.Dir, blobsDir, name), w.newBlobAccess()); err != nil {
			return err
		}
	}
	return nil
}
