package oci

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/base/userfile"
)

// Scratch is a hidden directory in which files are staged. It is locked while in use, so that the next NewScratch in
// the same parent can tell and remove one that a killed process left.
type Scratch struct {
	Dir  string
	lock io.Closer
}

// NewScratch creates a Scratch in parent.
func NewScratch(parent string) (*Scratch, error) {
	removeLeftovers(parent)
	for {
		dir, err := os.MkdirTemp(parent, userfile.TempPrefix)
		if err != nil {
			return nil, err
		}
		// Until it is locked, another program may take the directory for a leftover.
		if lock, err := lockDir(dir); err == nil {
			return &Scratch{Dir: dir, lock: lock}, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// Close removes the directory with all that is still in it.
func (s *Scratch) Close() error { return errors.Join(os.RemoveAll(s.Dir), s.lock.Close()) }

// Publish moves the named files up into the parent directory, and syncs that.
func (s *Scratch) Publish(names ...string) error {
	parent := filepath.Dir(s.Dir)
	for _, name := range names {
		if err := os.Rename(filepath.Join(s.Dir, name), filepath.Join(parent, name)); err != nil {
			return err
		}
	}
	return userfile.Sync(parent)
}

// removeLeftovers removes the scratch directories in dir that no live process has locked.
func removeLeftovers(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), userfile.TempPrefix) {
			continue
		}
		lock := dirLock(filepath.Join(dir, entry.Name()))
		if locked, _ := lock.TryLock(); locked && isCurrent(lock) {
			_ = os.RemoveAll(lock.Path())
		}
		_ = lock.Close()
	}
}

// removeTempFiles removes the temporary files in dir, such as partial downloads. The caller holds dir's lock.
func removeTempFiles(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() && strings.HasPrefix(entry.Name(), userfile.TempPrefix) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
