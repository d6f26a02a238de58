package yamldoc

import (
	"slices"
	"strings"
)

// Type is what a Shape admits.
type Type int

// The types of value.
const (
	Text    Type = iota // any scalar, kept as written
	Boolean             // true or false
	Integer             // a whole number
	List                // of Item; one item may stand for the list
	Object              // the keys in Fields
	Map                 // any keys, each with an Item
	Free                // a map whose shape another program knows
)

// Shape says what may stand at one place in a document. It drives the check for
// unknown keys, the merging of documents and the JSON Schema.
type Shape struct {
	Key  string // within an Object
	Type Type
	Doc  string

	Fields []Shape
	Item   *Shape
	// MergeBy names the field by which the items of a List are merged. Without it a list is replaced.
	MergeBy string
	// Short lets one scalar stand for an Object, or for a Map of "key=value" items.
	Short bool
	// Choices are offered by editors. The reader enforces them, with their other spellings.
	Choices []string
}

func (s *Shape) field(key string) *Shape {
	if i := slices.IndexFunc(s.Fields, func(field Shape) bool { return field.Key == key }); i >= 0 {
		return &s.Fields[i]
	}
	return nil
}

// extension marks a key that exists only to hold anchors.
const extension = "x-"

// Check reports unknown keys, and lists and maps where the other belongs.
func (s *Shape) Check(v Value) { s.check(v, s) }

func (s *Shape) check(v Value, root *Shape) {
	switch {
	case !v.IsSet(), s.Short && !v.IsMap():
	case s.Type == List:
		for _, item := range v.Items() {
			s.Item.check(item, root)
		}
	case s.Type < List:
		v.Raw()
	case !v.IsMap():
		v.Errorf("expected keys with values, not %s%s", v.node.kind.name(), s.example())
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

func (s *Shape) example() string {
	if s.Type != Object {
		return ""
	}
	return "; the keys here are " + strings.Join(s.keys(), ", ")
}

func (s *Shape) unknown(key Value, root *Shape) {
	if strings.ContainsRune(key.Raw(), '\u00a0') {
		key.Errorf("the key holds a no-break space; type a plain one")
	}
	if near := Nearest(key.Raw(), s.keys()); near != "" {
		key.Errorf("unknown key; did you mean %q?", near)
	}
	if homes := root.homes(key.Raw(), ""); len(homes) == 1 {
		key.Errorf("unknown key here; it belongs at %s, so check the indentation", homes[0])
	}
	key.Errorf("unknown key%s", s.example())
}

// homes lists the paths at which a key is known.
func (s *Shape) homes(key, path string) []string {
	if s.Type == List {
		return s.Item.homes(key, strings.TrimSuffix(path, ".")+"[].")
	}
	var homes []string
	for i, field := range s.Fields {
		if field.Key == key && path == "" {
			homes = append(homes, "the top level")
		} else if field.Key == key {
			homes = append(homes, path+key)
		}
		homes = append(homes, s.Fields[i].homes(key, path+field.Key+".")...)
	}
	return homes
}
