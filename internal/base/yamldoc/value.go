package yamldoc

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
)

// Value is a Node with its path. Its methods return zero for an absent value, and also report an invalid one.
type Value struct {
	node   *Node
	path   string
	at     Position // of the node, or of the nearest value that exists
	report *Report
}

// Root returns the value of a whole document.
func Root(node *Node, report *Report) Value { return Value{node: node, at: node.at, report: report} }

// At returns the value's position or, if it is absent, its parent's.
func (v Value) At() Position { return v.at }

// Path returns the keys that lead to the value, such as rke2.version.
func (v Value) Path() string { return v.path }

// IsSet reports whether the value is present and not null.
func (v Value) IsSet() bool { return v.node != nil && v.node.kind != null }

// IsEmpty reports whether the value is absent, or an empty list or map.
func (v Value) IsEmpty() bool {
	return !v.IsSet() || v.node.kind != scalar && len(v.node.items)+len(v.node.pairs) == 0
}

// IsMap reports whether the value is a map.
func (v Value) IsMap() bool { return v.IsSet() && v.node.kind == mapping }

// IsList reports whether the value was written as a list.
func (v Value) IsList() bool { return v.IsSet() && v.node.kind == list }

// Errorf reports an error at the value. Only its first error is kept.
func (v Value) Errorf(format string, args ...any) { v.report.fail(v.at, v.path, format, args...) }

// Refuse is Errorf for an error that is waived by the name finding.
func (v Value) Refuse(finding, message string) { v.report.failWaivably(v.at, v.path, finding, message) }

// Warnf reports something that is allowed but may be a mistake.
func (v Value) Warnf(format string, args ...any) { v.report.warn(v.at, v.path, format, args...) }

func (v Value) child(path string, node *Node) Value {
	child := Value{node: node, path: path, at: v.at, report: v.report}
	if node != nil {
		child.at = node.at
	}
	return child
}

func (v Value) below(key string) string {
	if len(key) > 80 || strings.ContainsFunc(key, func(r rune) bool { return !strconv.IsPrint(r) }) {
		key = fmt.Sprintf("%.80q", key)
	}
	if v.path == "" {
		return key
	}
	return v.path + "." + key
}

// Get returns the value of a key.
func (v Value) Get(key string) Value { return v.child(v.below(key), v.node.get(key)) }

// Pairs yields a map's keys and values. A key is itself a Value, so that errors can point at it.
func (v Value) Pairs() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		if !v.IsMap() {
			return
		}
		for _, p := range v.node.pairs {
			path := v.below(p.key)
			if !yield(v.child(path, &Node{at: p.at, kind: scalar, text: p.key, quoted: true}), v.child(path, p.value)) {
				return
			}
		}
	}
}

// Items returns a list's items, without nulls. Any other value counts as a list of one.
func (v Value) Items() []Value {
	if !v.IsSet() {
		return nil
	}
	if !v.IsList() {
		return []Value{v}
	}
	items := make([]Value, 0, len(v.node.items))
	for i, item := range v.node.items {
		if item.kind != null {
			items = append(items, v.child(v.path+"["+strconv.Itoa(i)+"]", item))
		}
	}
	return items
}

// Raw returns a scalar's text exactly as written, so 1.30 is "1.30".
func (v Value) Raw() string {
	if !v.IsSet() {
		return ""
	}
	if v.node.kind != scalar {
		v.Errorf("expected one value, not %s", v.node.kind.name())
	}
	return v.node.text
}

// Text is Raw without surrounding space.
func (v Value) Text() string { return strings.TrimSpace(v.Raw()) }

// Truth reads an unquoted YAML 1.1 boolean, such as yes or off. ok is false for anything else.
func (v Value) Truth() (value, ok bool) {
	if !v.IsSet() || v.node.quoted {
		return false, false
	}
	return truth(v.node.text)
}

func truth(text string) (value, ok bool) {
	switch text {
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "y", "Y":
		return true, true
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", "n", "N":
		return false, true
	}
	return false, false
}

// Bool returns a boolean setting, quoted or not.
func (v Value) Bool() bool {
	value, ok := truth(strings.ToLower(v.Text()))
	if v.IsSet() && !ok {
		v.Errorf("%.60q is neither true nor false", v.Text())
	}
	return value
}

// OptionalBool is Bool for a setting whose default is chosen later.
func (v Value) OptionalBool() *bool {
	if !v.IsSet() {
		return nil
	}
	return new(v.Bool())
}

// Int returns a decimal whole number within the given bounds.
func (v Value) Int(least, most int64) int64 {
	if !v.IsSet() {
		return 0
	}
	n, err := strconv.ParseInt(v.Text(), 10, 64)
	if err != nil || n < least || n > most {
		v.Errorf("%.60q is not a whole number from %d to %d", v.Text(), least, most)
		return 0
	}
	return n
}

// OneOf returns the choice that v names, in any case. If v is absent or wrong, it returns otherwise.
func OneOf[T ~string](v Value, otherwise T, choices ...T) T {
	if !v.IsSet() {
		return otherwise
	}
	text := v.Text()
	if i := slices.IndexFunc(choices, func(choice T) bool { return strings.EqualFold(string(choice), text) }); i >= 0 {
		return choices[i]
	}
	if near := words.Nearest(text, choices); near != "" {
		v.Errorf("%.60q is not one of %s; did you mean %q?", text, words.Either(choices), near)
	}
	v.Errorf("%.60q is not known; choose %s", text, words.Either(choices))
	return otherwise
}

func (k kind) name() string {
	return [...]string{null: "nothing", scalar: "one value", list: "a list", mapping: "a map"}[k]
}
