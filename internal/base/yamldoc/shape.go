package yamldoc

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
)

// Type is the kind of value that a Shape accepts.
type Type int

// The types of value.
const (
	Text    Type = iota // any scalar, kept as written
	Boolean             // true or false
	Integer             // a whole number
	List                // of Item; a single item may be written without the list
	Object              // the keys in Fields
	Map                 // any keys, each with an Item
	Free                // a map that is not checked, such as a chart's values
)

// Shape describes one value in a document. It drives the check for unknown keys, merging and the JSON Schema.
type Shape struct {
	Key  string // within an Object
	Type Type
	Doc  string

	Fields []Shape
	Item   *Shape
	// MergeBy names the field by which the items of a List are merged. Without it a list is replaced.
	MergeBy string
	// Short allows a shorthand: a scalar for an Object, or a scalar or a list of "key=value" for a Map.
	Short bool
	// Choices are suggested by editors. Check does not enforce them; the code that reads the value does.
	Choices []string
	// Shared names a shape that occurs in several places, so that the JSON Schema spells it out only once.
	Shared string
}

func (s *Shape) field(key string) *Shape {
	if i := slices.IndexFunc(s.Fields, func(field Shape) bool { return field.Key == key }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}

// extension is the prefix of keys that are ignored, so that they can hold anchors.
const extension = "x-"

// Check reports unknown keys, and values of the wrong kind, such as a list where a map belongs.
func (s *Shape) Check(v Value) { s.check(v, s) }

func (s *Shape) check(v Value, root *Shape) {
	if s.Shared != "" {
		// Its keys are a language of their own, so one that it lacks has not strayed from another section.
		root = &Shape{}
	}
	switch {
	case !v.IsSet(), s.Short && !v.IsMap():
	case s.Type == List:
		for _, item := range v.Items() {
			s.Item.check(item, root)
		}
	case s.Type < List:
		v.Raw()
	case !v.IsMap():
		v.Errorf("expected keys with values, not %s%s", v.node.kind.name(), s.keysHint())
	case s.Type == Map:
		for _, value := range v.Pairs() {
			s.Item.check(value, root)
		}
	case s.Type == Object:
		for key, value := range v.Pairs() {
			if field := s.field(key.Raw()); field != nil {
				field.check(value, root)
			} else if !strings.HasPrefix(key.Raw(), extension) {
				s.unknown(key, root)
			}
		}
	}
}

func (s *Shape) keys() []string {
	keys := make([]string, len(s.Fields))
	for i, field := range s.Fields {
		keys[i] = field.Key
	}
	return keys
}

func (s *Shape) keysHint() string {
	if s.Type != Object {
		return ""
	}
	return "; the keys here are " + strings.Join(s.keys(), ", ")
}

func (s *Shape) unknown(key Value, root *Shape) {
	if strings.ContainsRune(key.Raw(), '\u00a0') {
		key.Errorf("the key holds a no-break space; type a plain one")
	}
	if near := words.Nearest(key.Raw(), s.keys()); near != "" {
		key.Errorf("unknown key; did you mean %q?", near)
	}
	if paths := root.pathsOf(key.Raw(), ""); len(paths) == 1 {
		key.Errorf("unknown key here; it belongs at %s, so check the indentation", paths[0])
	}
	key.Errorf("unknown key%s", s.keysHint())
}

func (s *Shape) pathsOf(key, path string) []string {
	if s.Type == List {
		return s.Item.pathsOf(key, strings.TrimSuffix(path, ".")+"[].")
	}
	var paths []string
	for i, field := range s.Fields {
		if field.Key == key && path == "" {
			paths = append(paths, "the top level")
		} else if field.Key == key {
			paths = append(paths, path+key)
		}
		paths = append(paths, s.Fields[i].pathsOf(key, path+field.Key+".")...)
	}
	return paths
}
