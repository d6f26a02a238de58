package solve

import (
	"slices"
	"strings"
)

// tie is a decision between packages that the policy could only put in order.
type tie struct {
	level  int // the number of decisions before this one
	chosen id
	// untried holds the other packages, best first.
	untried []id
}

// choose returns the packages to choose from next, best first, or nil if every clause is satisfied. Real ties come
// last, since a package that is needed anyway often satisfies or settles them.
func (s *search) choose() []id {
	for ; s.rootsMet < len(s.roots); s.rootsMet++ {
		if c := s.roots[s.rootsMet]; s.isOpen(c) {
			return s.order(c, s.shortlist(c))
		}
	}
	for ; s.plainMet < len(s.trail); s.plainMet++ {
		for _, c := range s.neededBy(s.trail[s.plainMet]) {
			if !c.isChoice && s.isOpen(c) {
				return s.shortlist(c)
			}
		}
	}
	for ; s.choicesMet < len(s.trail); s.choicesMet++ {
		for _, c := range s.neededBy(s.trail[s.choicesMet]) {
			if c.isChoice && s.isOpen(c) {
				i, _ := slices.BinarySearchFunc(s.choices, c, s.compareTurns)
				s.choices = slices.Insert(s.choices, i, c)
			}
		}
	}
	s.choices = slices.DeleteFunc(s.choices, func(c *clause) bool { return !s.isOpen(c) })
	if len(s.choices) == 0 {
		return nil
	}
	for _, c := range s.choices[:min(len(s.choices), lookAhead)] {
		if best := s.shortlist(c); len(best) == 1 {
			return best
		}
	}
	return s.order(s.choices[0], s.shortlist(s.choices[0]))
}

// compareTurns puts choices in the order in which libsolv makes them if a repository lists its packages by name: those
// of the last package first, and then by their providers.
func (s *search) compareTurns(a, b *clause) int {
	byName := func(m, n id) int { return strings.Compare(s.packages[m].Name, s.packages[n].Name) }
	if order := byName(b.owner, a.owner); order != 0 {
		return order
	}
	return slices.CompareFunc(a.literals, b.literals, func(k, l literal) int { return byName(k.id(), l.id()) })
}

// lookAhead bounds the work for one decision. A real install has a few open choices at a time.
const lookAhead = 64

func (s *search) neededBy(l literal) []*clause {
	s.stepsLeft--
	if l.isAbsent() {
		return nil
	}
	return s.needs[l.id()]
}

// isOpen reports whether a clause would be false if nothing more were installed.
func (s *search) isOpen(c *clause) bool {
	s.stepsLeft -= len(c.literals)
	return !slices.ContainsFunc(c.literals, func(l literal) bool { return s.holds(l) || l.isAbsent() && !s.fails(l) })
}

// decide installs the first of the packages, and remembers the others.
func (s *search) decide(best []id) {
	if len(best) > 1 {
		s.ties = append(s.ties, tie{len(s.decisions), best[0], best[1:]})
	}
	s.decisions = append(s.decisions, len(s.trail))
	s.assign(present(best[0]), nil)
}

// revise makes the earliest tie again in which a loser has since been installed or recommended, and reports whether
// there was one.
func (s *search) revise() bool {
	for _, t := range s.ties {
		i := slices.IndexFunc(t.untried, func(n id) bool { return s.holds(present(n)) })
		if i < 0 && !s.isRecommended(t.chosen) && !s.hasInstalled(s.packages[t.chosen].Name) {
			i = slices.IndexFunc(t.untried, s.isRecommended)
		}
		if i >= 0 {
			s.backjump(t.level)
			s.decide(slices.Concat(t.untried[i:i+1], t.untried[:i], t.untried[i+1:]))
			return true
		}
	}
	return false
}
