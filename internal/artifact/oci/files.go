package oci

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/store"
)

// The umask narrows these modes.
const (
	dirMode  = 0o755
	fileMode = 0o644
	blobMode = 0o444

	tempPrefix = userfile.TempPrefix
)

func writeBlob(layout string, d store.Digest, r io.Reader) error {
	return writeFile(layout, BlobPath(layout, d), blobMode, r)
}

// writeFile replaces path atomically, through a temporary file in dir. It never
// writes into the old file, which may be a hard link to the cache.
func writeFile(dir, path string, mode fs.FileMode, r io.Reader) error {
	file, err := os.OpenFile(filepath.Join(dir, tempPrefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = stream.Fill(file, r); err == nil {
		err = cmp.Or(userfile.Inherit(file.Name(), path), file.Sync())
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

type lockMode int

const (
	wait   lockMode = syscall.LOCK_EX
	noWait lockMode = syscall.LOCK_EX | syscall.LOCK_NB
)

// lockDir locks the folder at path until the file is closed or the process
// dies. Locking the folder itself leaves no lock file in or beside a layout.
func lockDir(path string, mode lockMode) (*os.File, error) {
	for {
		dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(dir.Fd()), int(mode))
		// While we waited, the holder may have put another folder at path.
		if err == nil && isAt(dir, path) {
			return dir, nil
		}
		_ = dir.Close()
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
	}
}

func isAt(file *os.File, path string) bool {
	held, err := file.Stat()
	now, nowErr := os.Stat(path)
	return err == nil && nowErr == nil && os.SameFile(held, now)
}
