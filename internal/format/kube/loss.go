package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	yaml11 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v4"
)

// Loss is something that a manifest's text says, and that is gone once Kubernetes has read it.
type Loss struct {
	Kind LossKind
	Path *Path
	Line int
	// Written is the key or the value as the text has it. A value may be a secret.
	Written string
}

// LossKind says how a Loss comes about.
type LossKind int

const (
	// RepeatedKey is a key that a map has again with another value, which replaces the first.
	RepeatedKey LossKind = iota
	// RepeatedScalar is the same, where the first value is neither a map nor a list.
	RepeatedScalar
	// ChangedKey is an unquoted key that is read as a number or a boolean of another spelling, such as 1.10 or on.
	ChangedKey
	// ChangedValue is the same for a value.
	ChangedValue
)

// IsRepeat reports whether a key stands twice in a map.
func (l Loss) IsRepeat() bool { return l.Kind == RepeatedKey || l.Kind == RepeatedScalar }

// syntaxTrees parses text again, keeping the lines, spellings and repeated keys that decoding drops. It stops at what
// only the JSON parser can read.
func syntaxTrees(text []byte) (roots []*yaml.Node) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil || len(document.Content) != 1 {
			return roots
		}
		roots = append(roots, document.Content[0])
	}
}

// comparison collects the differences between a syntax tree and its decoded value. It follows aliases without a limit
// of its own, because decoding has already refused a document in which they repeat too much.
type comparison struct {
	// linesBefore counts the lines of the file that precede the tree's text.
	linesBefore int
	losses      []Loss
}

func (c *comparison) add(kind LossKind, at *Path, node *yaml.Node) {
	c.losses = append(c.losses, Loss{kind, at, c.linesBefore + node.Line, node.Value})
}

func (c *comparison) value(at *Path, node *yaml.Node, value any) {
	node = unaliased(node)
	switch value := value.(type) {
	case Fields:
		for _, e := range c.entries(at, node, value) {
			c.value(at.Key(e.name), e.value, value[e.name])
		}
	case []any:
		for i := range min(len(value), len(node.Content)) {
			c.value(at.Index(i), node.Content[i], value[i])
		}
	case json.Number, bool:
		if node.Value != fmt.Sprint(value) {
			c.add(ChangedValue, at, node)
		}
	}
}

type entry struct {
	name       string
	key, value *yaml.Node
	// merged says that the entry comes from a << key, so that replacing it is intended.
	merged bool
}

// entries returns the entries of a map that take effect, and records the losses among its keys.
func (c *comparison) entries(at *Path, node *yaml.Node, decoded Fields) (kept []entry) {
	all := appendEntries(nil, node, decoded, false)
	last := make(map[string]entry, len(all))
	for _, e := range all {
		last[e.name] = e
	}
	for _, e := range all {
		switch winner := last[e.name]; {
		case winner == e:
			kept = append(kept, e)
			if e.name != e.key.Value {
				c.add(ChangedKey, at.Key(e.name), e.key)
			}
		case !e.merged && !winner.merged && !isBlank(e.value) && !sameTree(e.value, winner.value):
			kind := RepeatedKey
			if e.value.Kind == yaml.ScalarNode {
				kind = RepeatedScalar
			}
			c.add(kind, at.Key(e.name), winner.key)
		}
	}
	return kept
}

func appendEntries(all []entry, node *yaml.Node, decoded Fields, merged bool) []entry {
	node = unaliased(node)
	if node.Kind == yaml.SequenceNode {
		// Of several maps after <<, the first takes precedence.
		for _, source := range slices.Backward(node.Content) {
			all = appendEntries(all, source, decoded, merged)
		}
		return all
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if key := unaliased(pair[0]); key.Value == "<<" && key.Style == 0 {
			all = appendEntries(all, pair[1], decoded, true)
		} else {
			all = append(all, entry{nameOf(key, decoded), key, unaliased(pair[1]), merged})
		}
	}
	return all
}

// nameOf returns the name under which a key was decoded.
func nameOf(key *yaml.Node, decoded Fields) string {
	var resolved any
	if _, same := decoded[key.Value]; same || key.Style != 0 || yaml11.Unmarshal([]byte(key.Value), &resolved) != nil {
		return key.Value
	}
	return fmt.Sprint(resolved)
}

func unaliased(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isBlank(node *yaml.Node) bool {
	return len(node.Content) == 0 && (node.Value == "" || node.ShortTag() == "!!null")
}

func sameTree(a, b *yaml.Node) bool {
	a, b = unaliased(a), unaliased(b)
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameTree)
}
