// Package fstree models a filesystem in memory, so that building one needs neither root privileges nor a mount. The
// content of files stays where it is until it is read.
package fstree

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
)

// Opener returns a new reader of a file's content on each call. It must be safe for concurrent use.
type Opener func() (io.ReadCloser, error)

// Node is an inode. A Node that appears under several names is a hard link.
type Node struct {
	Mode     fs.FileMode // the type and the permissions
	UID, GID uint32
	ModTime  int64 // in seconds since 1970
	Xattrs   map[string]string

	Children     map[string]*Node // of a directory
	Link         string           // of a symlink
	Major, Minor uint32           // of a device

	// Size and Open are set for a regular file. Open may be nil if Size is 0.
	Size int64
	Open Opener
	// Packed says that the content is compressed already.
	Packed bool
}

// Dir returns an empty directory that root owns.
func Dir(perm fs.FileMode) *Node {
	return &Node{Mode: fs.ModeDir | perm, Children: map[string]*Node{}}
}

// File returns a regular file that root owns.
func File(perm fs.FileMode, content []byte) *Node {
	return &Node{Mode: perm, Size: int64(len(content)), Open: func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content)), nil
	}}
}

// Symlink returns a link that root owns.
func Symlink(target string) *Node {
	return &Node{Mode: fs.ModeSymlink | 0o777, Link: target}
}

// IsDir reports whether n is a directory. It is false for nil.
func (n *Node) IsDir() bool { return n != nil && n.Mode.IsDir() }

// IsFile reports whether n is a regular file. It is false for nil.
func (n *Node) IsFile() bool { return n != nil && n.Mode.IsRegular() }

// IsSymlink reports whether n is a symbolic link. It is false for nil.
func (n *Node) IsSymlink() bool { return n != nil && n.Mode&fs.ModeSymlink != 0 }

// Names returns a directory's names, sorted. It returns none for any other node, or for nil.
func (n *Node) Names() []string {
	if n == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(n.Children))
}

// Walk visits n as "/", and then everything beneath it in sorted order, each directory before its children.
func (n *Node) Walk(visit func(name string, node *Node) error) error {
	return n.walk("/", visit)
}

func (n *Node) walk(name string, visit func(string, *Node) error) error {
	if err := visit(name, n); err != nil {
		return err
	}
	for _, child := range n.Names() {
		if err := n.Children[child].walk(path.Join(name, child), visit); err != nil {
			return err
		}
	}
	return nil
}
