package fstree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
)

const (
	// maxLinks is the kernel's limit on the links in one path.
	maxLinks = 40
	// MaxDepth limits the directories in one path.
	MaxDepth = 256
	// MaxRead limits what ReadFile takes into memory.
	MaxRead = 256 << 20
)

// Resolve follows every link in name, as the kernel would with n as its root. The result need not exist.
func (n *Node) Resolve(name string) (string, error) {
	names, _, err := n.follow(name, true)
	return "/" + strings.Join(names, "/"), err
}

// follow resolves name to its components and their nodes (nil if missing). It follows a final link only if last is set.
func (n *Node) follow(name string, last bool) (names []string, nodes []*Node, err error) {
	fail := func(cause error) ([]string, []*Node, error) {
		return nil, nil, &fs.PathError{Op: "resolve", Path: name, Err: cause}
	}
	rest, links := split(name), 0
	for len(rest) > 0 {
		part, parent := rest[0], n
		rest = rest[1:]
		if len(nodes) > 0 {
			parent = nodes[len(nodes)-1]
		}
		if parent != nil && !parent.IsDir() {
			return fail(syscall.ENOTDIR)
		}
		if part == ".." {
			up := max(0, len(names)-1)
			names, nodes = names[:up], nodes[:up]
			continue
		}
		var child *Node
		if parent != nil {
			child = parent.Children[part]
		}
		if !child.IsSymlink() || len(rest) == 0 && !last {
			names, nodes = append(names, part), append(nodes, child)
			if len(names) > MaxDepth {
				return fail(fmt.Errorf("more than %d directories deep", MaxDepth))
			}
			continue
		}
		links++
		if links > maxLinks {
			return fail(syscall.ELOOP)
		}
		if path.IsAbs(child.Link) {
			names, nodes = nil, nil
		}
		rest = append(split(child.Link), rest...)
	}
	return names, nodes, nil
}

func split(name string) []string {
	return slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
}

// Stat returns what name leads to, or nil.
func (n *Node) Stat(name string) *Node { return n.find(name, true) }

// Lstat is Stat, except that it does not follow a link at the end of name.
func (n *Node) Lstat(name string) *Node { return n.find(name, false) }

func (n *Node) find(name string, last bool) *Node {
	switch _, nodes, err := n.follow(name, last); {
	case err != nil:
		return nil
	case len(nodes) == 0:
		return n
	default:
		return nodes[len(nodes)-1]
	}
}

// MkdirAll returns the directory at name. It creates missing ones with mode 0755, even a dangling link's target.
func (n *Node) MkdirAll(name string) (*Node, error) {
	names, _, err := n.follow(name, true)
	if err != nil {
		return nil, err
	}
	dir := n
	for _, part := range names {
		if dir.Children[part] == nil {
			dir.Children[part] = Dir(0o755)
		}
		dir = dir.Children[part]
		if !dir.IsDir() {
			return nil, &fs.PathError{Op: "mkdir", Path: name, Err: syscall.ENOTDIR}
		}
	}
	return dir, nil
}

// Put stores node at name, replacing what is there, and follows links among the parent directories. A directory put on
// an existing directory sets its attributes, and the children of both are merged.
func (n *Node) Put(name string, node *Node) error {
	parent, base := path.Split(path.Clean("/" + name))
	dir, err := n.MkdirAll(parent)
	if err != nil {
		return err
	}
	old := dir.Children[base]
	if base == "" {
		old = n
	}
	switch {
	case old.IsDir() && node.IsDir():
		children := old.Children
		for _, child := range node.Names() {
			children[child] = node.Children[child]
		}
		*old = *node
		old.Children = children
	case base == "":
		return errors.New("the root must be a directory")
	default:
		dir.Children[base] = node
	}
	return nil
}

// Remove deletes name and everything beneath it, if it exists. A link at the end of name is not followed.
func (n *Node) Remove(name string) {
	parent, base := path.Split(path.Clean("/" + name))
	if dir := n.Stat(parent); dir.IsDir() {
		delete(dir.Children, base)
	}
}

// ReadFile returns the content of the regular file at name. If there is none, the error is fs.ErrNotExist.
func (n *Node) ReadFile(name string) ([]byte, error) {
	file := n.Stat(name)
	switch {
	case !file.IsFile():
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	case file.Size > MaxRead:
		return nil, fmt.Errorf("%s has %d bytes, and the limit for such a file is %d", name, file.Size, MaxRead)
	case file.Size == 0:
		return nil, nil
	}
	content, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
