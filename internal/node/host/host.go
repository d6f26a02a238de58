// Package host inspects a node and runs its programs: the package manager, RKE2 and systemd. A node is either this
// machine, and then called live, or a directory that stands for another machine's "/".
package host

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
)

const stateDir = "/var/lib/bundler"

// Host is a node's filesystem, and the means to run programs for it.
type Host struct {
	// Root is absolute; it is "/" for this machine.
	Root string
	// Run runs every program.
	Run Runner
	// Greet checks whether another server is up. It is nil unless the node is live.
	Greet func(ctx context.Context, url string) error
	// Syscalls is how files are changed; nil means rootdir.OS.
	Syscalls *rootdir.Syscalls

	live bool
}

// Open returns the node at root, which need not exist yet. "" means this machine.
func Open(root string) (*Host, error) {
	absolute, err := filepath.Abs(cmp.Or(root, "/"))
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(absolute)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, failure.Input.Errorf("cannot use %s as a node's root: %w", root, err)
	case !info.IsDir():
		return nil, failure.Input.Errorf("%s is not a directory; give the directory that holds the node's etc and var", root)
	}
	own, _ := os.Stat("/")
	h := &Host{Root: absolute, Run: Exec, live: os.SameFile(info, own)}
	if h.live {
		h.Greet = Greet
	}
	return h, nil
}

// Live reports whether Open found the root to be this machine's own, under whatever name.
func (h *Host) Live() bool { return h.live }

// Chroot returns the node's filesystem.
func (h *Host) Chroot() *rootdir.Chroot {
	return rootdir.NewChroot(h.Root, cmp.Or(h.Syscalls, rootdir.OS()))
}

// write replaces a file atomically, and keeps its mode. It needs no lock, which the keeper and admit do not hold.
func (h *Host) write(name, content string) error {
	mode := fs.FileMode(0o644)
	if info, _ := h.Chroot().Stat(name); info != nil {
		mode = info.Mode().Perm()
	}
	return h.Chroot().Write(name, mode, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

// Files is a node's files, either as they are or as they will be after a switch.
type Files interface {
	// Has reports whether something is at the path, once links are followed.
	Has(name string) bool
	// Read returns a file's content, which is empty if there is no such file.
	Read(name string) (string, error)
	// List returns the sorted names in a directory, without its subdirectories.
	List(dir string) ([]string, error)
}

// Has is as for Files, which a Host implements with the node's present files.
func (h *Host) Has(name string) bool { return h.Chroot().Has(name) }

const maxFile = 16 << 20

// Read is as for Files.
func (h *Host) Read(name string) (string, error) {
	file, err := h.Chroot().Resolve(name)
	if err != nil {
		return "", err
	}
	data, err := bytesize.ReadFile(file, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

// List is as for Files.
func (h *Host) List(dir string) (names []string, _ error) {
	entries, err := h.Chroot().List(dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Overlay is Files with some of them replaced or added.
type Overlay struct {
	Files
	// Texts has their content, by path.
	Texts map[string]string
}

// Has is as for Files.
func (o Overlay) Has(name string) bool {
	_, replaced := o.Texts[name]
	return replaced || o.Files.Has(name)
}

// Read is as for Files.
func (o Overlay) Read(name string) (string, error) {
	if text, replaced := o.Texts[name]; replaced {
		return text, nil
	}
	return o.Files.Read(name)
}

// List is as for Files.
func (o Overlay) List(dir string) ([]string, error) {
	names, err := o.Files.List(dir)
	for name := range o.Texts {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
