package kube

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Path is the way from an object's root to one of its values. The root is nil.
type Path struct {
	parent *Path
	key    string
	index  int // -1 for a key
}

// Key returns the path of an entry of the map at p.
func (p *Path) Key(key string) *Path { return &Path{p, key, -1} }

// Index returns the path of an item of the list at p.
func (p *Path) Index(index int) *Path { return &Path{p, "", index} }

// Last returns the key at which the path ends, or "" for the root and for an item of a list.
func (p *Path) Last() string {
	if p == nil {
		return ""
	}
	return p.key
}

// Parent returns the path of the map or list that holds the value at p. The root is its own parent.
func (p *Path) Parent() *Path {
	if p == nil {
		return nil
	}
	return p.parent
}

var simpleKey = regexp.MustCompile(`^[\w-]{1,100}$`)

// String writes the path as in spec.containers[0].name or metadata.labels["a.example/b"].
func (p *Path) String() string {
	var steps []string
	for ; p != nil; p = p.parent {
		switch {
		case p.index >= 0:
			steps = append(steps, "["+strconv.Itoa(p.index)+"]")
		case simpleKey.MatchString(p.key):
			steps = append(steps, "."+p.key)
		default:
			// No valid key of a label is longer than this.
			steps = append(steps, "["+strconv.Quote(p.key[:min(len(p.key), 320)])+"]")
		}
	}
	slices.Reverse(steps)
	return strings.TrimPrefix(strings.Join(steps, ""), ".")
}
