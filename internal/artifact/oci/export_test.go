package oci

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/base/userfile"
)

// PublishWithoutExchange is Publish on a filesystem that cannot swap directories.
func (w *Writer) PublishWithoutExchange() (undo func() error, err error) {
	return w.publish(func(_, _ string) error { return errors.ErrUnsupported })
}

// CommitWithoutExchange is Commit on such a filesystem.
func (w *Writer) CommitWithoutExchange(root Descriptor, signatures []Descriptor) error {
	defer w.Abort()
	if err := w.Prepare(root, signatures); err != nil {
		return err
	}
	if err := userfile.Together(w.PublishWithoutExchange); err != nil {
		return err
	}
	return w.Finish()
}

// RefuseLinks makes w treat blobs as on FAT. It runs Keep while hard links have no directory to go to, and then puts a
// wrong file in the way of each later link.
func (w *Writer) RefuseLinks(ctx context.Context, blobs []Descriptor) error {
	dir := filepath.Join(w.work.Dir, blobsDir)
	removeErr := os.Remove(dir)
	_, keepErr := w.Keep(ctx, blobs)
	err := errors.Join(removeErr, keepErr, os.Mkdir(dir, dirMode))
	for _, d := range blobs {
		err = errors.Join(err, os.WriteFile(BlobPath(w.work.Dir, d.Digest), nil, fileMode))
	}
	return err
}
