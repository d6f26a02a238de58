package yamldoc

import "slices"

// Has reports whether the value is a map with this key, even if the key's value is null.
func (v Value) Has(key string) bool { return v.node.get(key) != nil }

// Only returns a map with no keys but these. It does not modify n.
func (n *Node) Only(keys ...string) *Node {
	pairs := slices.DeleteFunc(slices.Clone(n.pairs), func(p pair) bool { return !slices.Contains(keys, p.key) })
	return &Node{at: n.at, kind: mapping, pairs: pairs}
}

// Without returns n without the key that path leads to. It does not modify n.
func (n *Node) Without(path ...string) *Node {
	i := slices.IndexFunc(n.pairs, func(p pair) bool { return p.key == path[0] })
	if i < 0 {
		return n
	}
	pruned := &Node{at: n.at, kind: mapping, pairs: slices.Clone(n.pairs)}
	if len(path) == 1 {
		pruned.pairs = slices.Delete(pruned.pairs, i, i+1)
	} else {
		pruned.pairs[i].value = n.pairs[i].value.Without(path[1:]...)
	}
	return pruned
}
