package yamldoc

import (
	"slices"
	"strings"
)

// Merge returns base overridden by over, and modifies neither. Maps merge by key, and lists with MergeBy by item.
// Anything else is replaced, so null removes a value.
func (s *Shape) Merge(base, over *Node) *Node {
	switch {
	case base == nil || base.kind == null || over.kind == null:
		return over
	case s != nil && s.MergeBy != "":
		return s.mergeItems(base, over)
	case base.kind != mapping || over.kind != mapping:
		return over
	}
	merged := &Node{at: over.at, kind: mapping, pairs: slices.Clone(base.pairs)}
	index := make(map[string]int, len(base.pairs))
	for i, p := range base.pairs {
		index[p.key] = i
	}
	for _, p := range over.pairs {
		if i, ok := index[p.key]; ok {
			merged.pairs[i] = pair{p.key, p.at, s.within(p.key).Merge(base.pairs[i].value, p.value)}
		} else {
			merged.pairs = append(merged.pairs, p)
		}
	}
	return merged
}

// within returns the shape of a key's value, or nil if it is unknown.
func (s *Shape) within(key string) *Shape {
	switch {
	case s == nil:
		return nil
	case s.Type == Map:
		return s.Item
	}
	return s.field(key)
}

func (s *Shape) mergeItems(base, over *Node) *Node {
	merged := &Node{at: over.at, kind: list, items: slices.Clone(asItems(base))}
	index := map[string]int{}
	for i, item := range merged.items {
		if name := item.get(s.MergeBy); name != nil {
			index[strings.TrimSpace(name.text)] = i
		}
	}
	for _, item := range asItems(over) {
		if name := item.get(s.MergeBy); name != nil {
			key := strings.TrimSpace(name.text)
			if i, ok := index[key]; ok {
				merged.items[i] = s.Item.Merge(merged.items[i], item)
				// A second item of this name in over is appended instead, so that it is reported as a duplicate.
				delete(index, key)
				continue
			}
		}
		merged.items = append(merged.items, item)
	}
	return merged
}

func asItems(n *Node) []*Node {
	if n.kind == list {
		return n.items
	}
	return []*Node{n}
}
