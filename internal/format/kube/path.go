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

// In returns the value at the path in an object, or nil.
func (p *Path) In(o Object) any {
	if p == nil {
		return o.Fields
	}
	holder := p.parent.In(o)
	if items, _ := holder.([]any); p.index >= 0 && p.index < len(items) {
		return items[p.index]
	}
	fields, _ := holder.(Fields)
	return fields[p.key]
}

var dataKey = regexp.MustCompile(`^[\w.-]{0,253}$`)

// Field names a place in the object, for a message. In a Secret, a slip such as {password:value} turns a value into a
// key, so it hides a key that no Secret can have.
func (o Object) Field(at *Path) string {
	switch {
	case at == nil:
		return "the object"
	case o.Kind() == "Secret" && at.Parent().Parent().Last() != "metadata" && !dataKey.MatchString(at.Last()):
		return "a key of " + o.Field(at.Parent())
	}
	return at.String()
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
