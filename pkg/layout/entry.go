// Package layout describes the files of an RKE2 node as a tree in memory, so that laying out /var/lib/rancher and
// /opt/cni needs neither root nor a disk.
package layout

import (
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bundler/bundler/pkg/store"
)

// Linux's limits on a path and on one name in it.
const (
	maxPath = 4095
	maxName = 255
)

var empty = store.BlobOf(nil)

// Type is the kind of an entry.
type Type string

// The kinds of entry.
const (
	Dir     Type = "dir"
	File    Type = "file"
	Symlink Type = "symlink"
)

// Entry is one path on a node.
type Entry struct {
	Path string `json:"path"` // absolute and clean
	Type Type   `json:"type"`
	Mode Mode   `json:"mode,omitempty"`
	// Owner and Group are names or numbers that the node looks up; empty means root.
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
	// Link is a symlink's target. It is relative, so that the tree works under any root.
	Link string `json:"link,omitempty"`
	// Size and Digest identify a file's content.
	Size   int64        `json:"size,omitempty"`
	Digest store.Digest `json:"digest,omitempty"`
}

// NewFile returns the entry for a file that is owned by root.
func NewFile(path string, mode Mode, content store.Blob) Entry {
	return Entry{Path: path, Type: File, Mode: mode, Size: content.Size, Digest: content.Digest}
}

// Content identifies a file's bytes.
func (e Entry) Content() store.Blob { return store.Blob{Digest: e.Digest, Size: e.Size} }

func (e Entry) check() error {
	if !path.IsAbs(e.Path) || e.Path != path.Clean(e.Path) || e.Path == "/" || !printable(e.Path) {
		return fmt.Errorf("%.200q is not a clean absolute path", e.Path)
	}
	for name := range strings.SplitSeq(e.Path, "/") {
		if len(name) > maxName || len(e.Path) > maxPath {
			return fmt.Errorf("%.200q is too long: a path may have %d bytes, and a name in it %d", e.Path, maxPath, maxName)
		}
	}
	if e.Mode > 0o7777 {
		return fmt.Errorf("%s has the mode %s, which chmod does not take", e.Path, e.Mode)
	}
	switch e.Type {
	case Dir:
		return nil
	case File:
		if e.Size < 0 || e.Digest == "" || (e.Size == 0) != (e.Digest == empty.Digest) {
			return fmt.Errorf("%s has a size (%d) and a digest (%.80q) that no content has", e.Path, e.Size, e.Digest)
		}
		return nil
	case Symlink:
		// A clean target has ".." only at its start, where no other link can redirect it.
		inside := fs.ValidPath(path.Join(path.Dir(e.Path[1:]), e.Link))
		if path.IsAbs(e.Link) || e.Link != path.Clean(e.Link) || !printable(e.Link) || !inside {
			return fmt.Errorf("%s links to %.200q, which is not a clean relative path within the tree", e.Path, e.Link)
		}
		return nil
	}
	return fmt.Errorf("%s has the unknown type %.20q", e.Path, e.Type)
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// Mode holds the twelve bits that chmod takes. As text it is octal.
type Mode uint16

var specialBits = map[Mode]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky}

// ModeOf converts from the os package's form.
func ModeOf(mode fs.FileMode) Mode {
	m := Mode(mode.Perm())
	for bit, flag := range specialBits {
		if mode&flag != 0 {
			m |= bit
		}
	}
	return m
}

// FileMode converts to the os package's form.
func (m Mode) FileMode() fs.FileMode {
	mode := fs.FileMode(m).Perm()
	for bit, flag := range specialBits {
		if m&bit != 0 {
			mode |= flag
		}
	}
	return mode
}

func (m Mode) String() string { return fmt.Sprintf("%04o", uint16(m)) }

// MarshalText writes four octal digits.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads octal digits.
func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 12)
	if err != nil {
		return fmt.Errorf("%.20q is not an octal mode", text)
	}
	*m = Mode(bits)
	return nil
}
