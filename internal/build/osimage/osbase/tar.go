package osbase

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/pkg/store"
)

// Tar is a file on the build machine. Reads fail once it has been modified, so one hash covers all later reads.
type Tar struct {
	file  *os.File
	size  int64
	stamp string
}

// OpenTar opens a regular file.
func OpenTar(path string) (*Tar, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, failure.Input.Mark(err)
	} else if !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxBytes {
		return nil, failure.Input.Errorf("%s is empty, above %d GiB, or not a regular file; give a root filesystem tar", path, maxBytes>>30)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	t := &Tar{file: file}
	if t.stamp, t.size, err = t.state(); err != nil {
		_ = file.Close()
		return nil, err
	}
	return t, nil
}

func (t *Tar) state() (stamp string, size int64, err error) {
	var s unix.Stat_t
	err = unix.Fstat(int(t.file.Fd()), &s)
	return fmt.Sprint(s.Dev, s.Ino, s.Size, s.Mtim.Nano(), s.Ctim.Nano()), s.Size, err
}

// Stamp returns the file's inode, size and times, which stay the same until the file changes.
func (t *Tar) Stamp() string { return t.stamp }

// ReadAt checks for a modification after reading, because the kernel updates a file's times before its data.
func (t *Tar) ReadAt(p []byte, offset int64) (int, error) {
	n, err := t.file.ReadAt(p, offset)
	if stamp, _, statErr := t.state(); statErr != nil {
		return 0, statErr
	} else if stamp != t.stamp {
		return 0, failure.Verification.Errorf("%s changed while it was being read; build again once it is complete", t.file.Name())
	}
	return n, err
}

// Hash reads the whole file.
func (t *Tar) Hash(ctx context.Context) (store.Blob, error) {
	var hasher store.Hasher
	_, err := io.CopyBuffer(&hasher, stream.Section(ctx, t, t.size), make([]byte, 256<<10))
	return hasher.Blob(), err
}

// Close closes the file.
func (t *Tar) Close() error { return t.file.Close() }
