package layout

import (
	"fmt"
	"maps"
	"path"
	"slices"
)

// Tree is a set of entries that can all exist at once. It does not list a directory merely for being a parent: a node
// creates such a directory if it is missing, and otherwise leaves it alone. The zero value is an empty tree.
type Tree struct {
	entries map[string]claim
	parents map[string]claim // for each directory that must exist, an entry beneath it
}

type claim struct {
	Entry
	source string
}

// ConflictError reports two sources that want different things at one path.
type ConflictError struct {
	Path          string
	First, Second string // the sources, in the order in which they were added
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("%s and %s both need %s; give one of them another path", e.First, e.Second, e.Path)
}

// Add puts entries in the tree. source names their origin in errors. Adding an equal entry again changes nothing. No
// entry may lie beneath a file or a symlink, so none can be redirected out of its directory.
func (t *Tree) Add(source string, entries ...Entry) error {
	if t.entries == nil {
		t.entries, t.parents = map[string]claim{}, map[string]claim{}
	}
	for _, entry := range entries {
		if err := entry.check(); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		if err := t.add(claim{entry, source}); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) add(c claim) error {
	if other, taken := t.entries[c.Path]; taken && other.Entry != c.Entry {
		return &ConflictError{c.Path, other.source, c.source}
	}
	if below, isParent := t.parents[c.Path]; isParent && c.Type != Dir {
		return &ConflictError{c.Path, below.source, c.source}
	}
	var missing []string
	for dir := path.Dir(c.Path); dir != "/"; dir = path.Dir(dir) {
		if _, known := t.parents[dir]; known {
			break
		}
		if other, taken := t.entries[dir]; taken && other.Type != Dir {
			return &ConflictError{dir, other.source, c.source}
		}
		missing = append(missing, dir)
	}
	for _, dir := range missing {
		t.parents[dir] = c
	}
	t.entries[c.Path] = c
	return nil
}

// Entries lists the tree by path, so a directory comes before what it holds.
func (t *Tree) Entries() []Entry {
	entries := make([]Entry, 0, len(t.entries))
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		entries = append(entries, t.entries[name].Entry)
	}
	return entries
}
