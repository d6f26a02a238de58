package osbase

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
)

const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// uncover takes from root all that a layer hides, and returns the layer less its whiteouts.
// It comes before any member is placed, since a layer hides only what lies below, in whatever order it is listed.
func uncover(root *fstree.Node, layer []member) []member {
	var kept, replacing, marks []member
	for _, m := range layer {
		if strings.Contains(m.name, "/"+whiteout) {
			marks = append(marks, m)
			continue
		}
		if kept = append(kept, m); m.node.IsDir() || m.node.IsSymlink() {
			replacing = append(replacing, m)
		}
	}
	// Nothing may be written or hidden through a link that this layer replaces.
	byLength := func(a, b member) int { return cmp.Compare(len(a.name), len(b.name)) }
	ordered := slices.Concat(replacing, marks)
	slices.SortStableFunc(ordered, byLength)
	for _, m := range ordered {
		switch dir, name := path.Split(m.name); {
		case name == opaque:
			if folder := root.Stat(dir); folder.IsDir() {
				clear(folder.Children)
			}
		case strings.HasPrefix(name, whiteout):
			if hidden := name[len(whiteout):]; hidden != "." && hidden != ".." && hidden != "" {
				root.Remove(dir + hidden)
			}
		case !root.Lstat(m.name).IsDir():
			root.Remove(m.name)
		}
	}
	return kept
}

// place puts members into root in their order, so that of two with one name the later wins.
func place(root *fstree.Node, members []member) error {
	var early []member
	for _, m := range members {
		if m.node == nil && root.Lstat(m.target) == nil {
			early = append(early, m)
		} else if err := m.put(root); err != nil {
			return err
		}
	}
	for _, m := range early {
		if err := m.put(root); err != nil {
			return err
		}
	}
	return nil
}

func (m member) put(root *fstree.Node) error {
	node := m.node
	if node == nil {
		if node = root.Lstat(m.target); node == nil || node.IsDir() {
			return failure.Input.Errorf("%.200q is a hard link to %.200q, which is absent or a folder; make the tar again", m.name, m.target)
		}
	}
	if err := root.Put(m.name, node); err != nil {
		return failure.Input.Errorf("%.200q has no place (%w); make the tar again without it", m.name, err)
	}
	return nil
}
