// Package host looks at a node and runs its programs: the package manager, RKE2 and systemd.
// A node is this machine, or a folder that stands for another machine's "/".
package host

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
)

const stateDir = "/var/lib/bundler"

// Host is a node's filesystem, and the means to run programs for it.
type Host struct {
	// Root is absolute; it is "/" for this machine.
	Root string
	// Run is the one way in which programs are run.
	Run Runner
	// Greet is the one way in which other servers are asked. It is nil unless the node is live.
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
		return nil, failure.Input.Errorf("%s is not a folder; give the folder that holds the node's etc and var", root)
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

const maxFile = 16 << 20

// read returns a file's content, which is empty if there is no such file.
func (h *Host) read(name string) (string, error) {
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
