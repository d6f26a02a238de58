package oci

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/store"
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

// BreakLinks makes Keep's hard links fail, as on FAT, by removing the directory that they go to.
func (w *Writer) BreakLinks() error { return os.Remove(filepath.Join(w.work.Dir, blobsDir)) }

// MendLinks undoes BreakLinks.
func (w *Writer) MendLinks() error { return os.MkdirAll(filepath.Join(w.work.Dir, blobsDir), dirMode) }

// BreakLink makes Pull's hard link for one blob fail, by putting a wrong file in its way.
func (w *Writer) BreakLink(d store.Digest) error {
	return os.WriteFile(BlobPath(w.work.Dir, d), nil, fileMode)
}
