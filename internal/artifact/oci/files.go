package oci

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/base/userfile"
)

// The umask narrows these modes.
const (
	dirMode  = 0o755
	fileMode = 0o644
	blobMode = 0o444
)

// writeFile replaces path atomically, through a temporary file in s. It never writes into the old file, which may be
// a hard link to the cache.
func (s *Scratch) writeFile(path string, mode fs.FileMode, r io.Reader) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(s.Dir), renameio.WithPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := cmp.Or(stream.Fill(file.File, r), userfile.Inherit(file.Name(), path)); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// dirLock locks the directory itself, which leaves no lock file in or beside a layout.
func dirLock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_RDONLY|syscall.O_DIRECTORY))
}

// lockDir waits for an exclusive lock on the directory at path.
func lockDir(path string) (*flock.Flock, error) {
	for lock := dirLock(path); ; {
		err := lock.Lock()
		// While we waited, the holder may have put another directory at path.
		if err == nil && isCurrent(lock) {
			return lock, nil
		}
		_ = lock.Close()
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "lock", Path: path, Err: cmp.Or(errors.Unwrap(err), err)}
		}
	}
}

// isCurrent reports whether the locked directory is still the one at the lock's path.
func isCurrent(lock *flock.Flock) bool {
	held, err := lock.Stat()
	now, nowErr := os.Stat(lock.Path())
	return err == nil && nowErr == nil && os.SameFile(held, now)
}
