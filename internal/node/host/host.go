// Package host looks at a node and runs its programs: the package manager, RKE2 and systemd.
// A node is this machine, or a folder that stands for another machine's "/".
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/google/renameio/v2"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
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

	// Tests stand in for this machine's root and for its mounts.
	machine string
	statfs  func(path string) (filesystem, error)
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
	h := &Host{Root: absolute, Run: Exec}
	if h.Live() {
		h.Greet = Greet
	}
	return h, nil
}

// Live reports whether the root is this machine's own, however it is spelt.
func (h *Host) Live() bool { return sameFile(h.Root, h.thisMachine().Root) }

func (h *Host) thisMachine() *Host { return &Host{Root: cmp.Or(h.machine, "/")} }

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// path returns where a node's path is on this machine. Links lead where they would on the node.
func (h *Host) path(name string) (string, error) {
	resolved, err := securejoin.SecureJoin(h.Root, name)
	if err != nil {
		return "", fmt.Errorf("finding %s under %s: %w", name, h.Root, err)
	}
	return resolved, nil
}

// find is path for what must exist. It returns "" for what does not.
func (h *Host) find(name string) string {
	file, err := h.path(name)
	if err != nil {
		return ""
	}
	if _, err := os.Stat(file); err != nil {
		return ""
	}
	return file
}

func (h *Host) has(name string) bool { return h.find(name) != "" }

const maxFile = 16 << 20

// read returns a file's content, which is empty if there is no such file.
func (h *Host) read(name string) (string, error) {
	file, err := h.path(name)
	if err != nil {
		return "", err
	}
	data, err := bytesize.ReadFile(file, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

// hint is read for a file that the node may well withhold, such as those under /sys.
func (h *Host) hint(name string) string {
	text, _ := h.read(name)
	return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
}

// list returns a folder's entries by name, or none if there is no such folder.
func (h *Host) list(name string) ([]fs.DirEntry, error) {
	dir, err := h.path(name)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

func (h *Host) mkdir(name string) (string, error) {
	dir, err := h.path(name)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o755)
}

// write replaces a file in one step, and keeps its mode.
func (h *Host) write(name, content string) error {
	file, err := h.path(name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(file, []byte(content), 0o644, renameio.WithTempDir(dir), renameio.IgnoreUmask()); err != nil {
		return err
	}
	return syncDir(dir)
}

func (h *Host) remove(name string) error {
	file := h.find(name)
	if file == "" {
		return nil
	}
	if err := os.Remove(file); err != nil {
		return err
	}
	return syncDir(filepath.Dir(file))
}

func syncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
