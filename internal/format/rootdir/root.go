// Package rootdir writes a tree's entries into a directory that stands for a machine's "/", and never outside it.
package rootdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/pkg/layout"
)

// Root is a directory that a new tree is extracted into. Unlike Chroot, it never overwrites anything.
type Root struct {
	dir *os.Root
	accounts
}

// Open opens an existing directory. Names of owners are looked up in the passwd and group files under accountsFrom.
func Open(dir, accountsFrom string) (*Root, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Root{dir: root, accounts: accounts(accountsFrom)}, nil
}

// Close releases the directory.
func (r *Root) Close() error { return r.dir.Close() }

// Create makes an entry that does not exist yet, and any parents that it lacks. content is read only for a file. Modes
// do not depend on the umask. Owners are set only by root, since nobody else may.
func (r *Root) Create(entry layout.Entry, content io.Reader) error {
	name := entry.Path[1:]
	err := r.makeParents(name)
	if err == nil {
		err = r.create(name, entry, content)
	}
	if err == nil {
		err = r.chown(r.dir.Lchown, name, entry)
	}
	// The mode is set last, since chown clears the setuid bit.
	if err == nil && entry.Type != layout.Symlink {
		err = r.dir.Chmod(name, entry.Mode.FileMode())
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", entry.Path, err)
	}
	return nil
}

func (r *Root) create(name string, entry layout.Entry, content io.Reader) error {
	switch entry.Type {
	case layout.Dir:
		return r.dir.MkdirAll(name, 0o700)
	case layout.Symlink:
		return r.dir.Symlink(entry.Link, name)
	}
	file, err := r.dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(stream.Fill(file, content), file.Close())
}

func (r *Root) makeParents(name string) error {
	dir := path.Dir(name)
	if _, err := r.dir.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := r.makeParents(dir); err != nil {
		return err
	}
	if err := r.dir.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return r.dir.Chmod(dir, 0o755)
}
