// Package fstree holds a whole filesystem in memory, less the content of its
// files, so that one can be put together with neither root nor a disk.
package fstree

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
)

// Opener gives a file's content from its start, each time it is called, from any goroutine.
type Opener func() (io.ReadCloser, error)

// Node is an inode. One that two folders hold, or one holds twice, is a hard link.
type Node struct {
	// Mode holds the type as well as the permissions.
	Mode     fs.FileMode
	UID, GID uint32
	// ModTime is in seconds since 1970.
	ModTime int64
	Xattrs  map[string]string

	Children     map[string]*Node // of a folder
	Link         string           // of a symlink
	Major, Minor uint32           // of a device

	// Size and Open are a regular file's. Open may be nil if Size is 0.
	Size int64
	Open Opener
	// Packed says that the content is compressed already.
	Packed bool
}

// Dir returns an empty folder that root owns.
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

// IsDir is false for nil.
func (n *Node) IsDir() bool { return n != nil && n.Mode.IsDir() }

// IsFile reports whether n is a regular file. It is false for nil.
func (n *Node) IsFile() bool { return n != nil && n.Mode.IsRegular() }

// IsSymlink is false for nil.
func (n *Node) IsSymlink() bool { return n != nil && n.Mode&fs.ModeSymlink != 0 }

// Names lists a folder in byte order. It is empty for anything else, nil included.
func (n *Node) Names() []string {
	if n == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(n.Children))
}

// Walk visits n as "/", and then all beneath it in order, a folder before what it holds.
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
