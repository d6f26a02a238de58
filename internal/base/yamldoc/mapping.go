package yamldoc

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// pairSet builds the pairs of one mapping.
type pairSet struct {
	pairs []pair
	index map[string]int
}

// put adds a pair. If its key is already there, it takes that place only with replace.
func (s *pairSet) put(p pair, replace bool) {
	i, present := s.index[p.key]
	if !present {
		s.index[p.key], s.pairs = len(s.pairs), append(s.pairs, p)
	} else if replace {
		s.pairs[i] = p
	}
}

// convertMapping lets the mapping's own keys override those merged in with "<<". Helm applies the keys in the order
// in which they are written instead, so there a merge also overrides the keys above it.
func (p *parser) convertMapping(m *measured, source *yaml.Node, depth int) {
	m.kind = mapping
	set, own := pairSet{index: map[string]int{}}, map[string]Position{}
	var merged []*Node
	for i := 0; i+1 < len(source.Content); i += 2 {
		key, value := p.convert(source.Content[i], depth+1), p.convert(source.Content[i+1], depth+1)
		m.add(value)
		m.text += key.text
		name := key.Node.text
		first, repeated := own[name]
		isMerge := name == "<<" && !key.quoted
		switch {
		case p.refused, m.values > MaxValues:
			return
		case key.kind == mapping:
			p.report.fail(m.at, "", "YAML takes {{...}} for a map; put quotes around the value")
			m.kind = null
		case key.kind != scalar:
			p.report.fail(key.at, "", "a key must be text")
		case isMerge && p.asHelm:
			p.mergeOver(&set, own, key.at, asItems(value.Node))
		case isMerge:
			merged = append(merged, asItems(value.Node)...)
		case repeated && !p.asHelm:
			p.report.fail(key.at, "", "%.60q is already set on line %d; keep one of the two", name, first.Line)
		default:
			if repeated {
				p.report.warn(key.at, "", "%.60q is already set on line %d, and as in Helm only the last counts; keep one of the two", name, first.Line)
			}
			own[name] = key.at
			set.put(pair{name, key.at, value.Node}, true)
		}
	}
	for _, from := range merged {
		for _, inherited := range p.mergeable(from) {
			set.put(inherited, false)
		}
	}
	m.pairs = set.pairs
}

// mergeOver applies one "<<" as Helm does. Among its maps the first wins, and it wins over the keys in set.
func (p *parser) mergeOver(set *pairSet, own map[string]Position, at Position, maps []*Node) {
	for _, from := range slices.Backward(maps) {
		for _, inherited := range p.mergeable(from) {
			if first, replaced := own[inherited.key]; replaced {
				p.report.warn(at, "", "as in Helm, this << replaces %.60q of line %d; move the << above it to keep that value", inherited.key, first.Line)
				delete(own, inherited.key)
			}
			set.put(inherited, true)
		}
	}
}

func (p *parser) mergeable(from *Node) []pair {
	if from.kind != mapping {
		p.report.fail(from.at, "", "<< can merge only maps")
	}
	return from.pairs
}
