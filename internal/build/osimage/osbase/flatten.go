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

// applyWhiteouts removes from root everything that a layer hides, and returns the layer without its whiteouts. It runs
// before any member is placed, since a whiteout hides only lower layers, wherever in the tar it is listed.
func applyWhiteouts(root *fstree.Node, layer []member) []member {
	var kept, replacing, whiteouts []member
	for _, m := range layer {
		if strings.Contains(m.name, "/"+whiteout) {
			whiteouts = append(whiteouts, m)
			continue
		}
		kept = append(kept, m)
		if m.node.IsDir() || m.node.IsSymlink() {
			replacing = append(replacing, m)
		}
	}
	// Handle parents first, so that nothing is written or removed through a link that this layer replaces.
	byLength := func(a, b member) int { return cmp.Compare(len(a.name), len(b.name)) }
	ordered := slices.Concat(replacing, whiteouts)
	slices.SortStableFunc(ordered, byLength)
	for _, m := range ordered {
		switch dir, name := path.Split(m.name); {
		case name == opaque:
			if parent := root.Stat(dir); parent.IsDir() {
				clear(parent.Children)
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

// place adds members to root in order, so a later one replaces an earlier. Hard links to later members go last.
func place(root *fstree.Node, members []member) error {
	var deferred []member
	for _, m := range members {
		if m.node == nil && root.Lstat(m.target) == nil {
			deferred = append(deferred, m)
		} else if err := m.put(root); err != nil {
			return err
		}
	}
	for _, m := range deferred {
		if err := m.put(root); err != nil {
			return err
		}
	}
	return nil
}

func (m member) put(root *fstree.Node) error {
	node := m.node
	if node == nil {
		node = root.Lstat(m.target)
		if node == nil || node.IsDir() {
			return failure.Input.Errorf("%.200q is a hard link to %.200q, which is absent or a directory; make the tar again", m.name, m.target)
		}
	}
	if err := root.Put(m.name, node); err != nil {
		return failure.Input.Errorf("%.200q cannot be unpacked (%w); make the tar again without it", m.name, err)
	}
	return nil
}
