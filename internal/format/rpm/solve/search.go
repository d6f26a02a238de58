package solve

import (
	"fmt"
	"slices"
)

// search is a conflict-driven clause learning (CDCL) solver. Its only decisions are to install a package that an
// unsatisfied clause needs. Packages that stay unassigned are not installed.
type search struct {
	*rules
	// truth and watchers are indexed by literal; level, reason and needs by package.
	truth    []bool
	watchers [][]*clause
	level    []int
	reason   []*clause
	needs    [][]*clause
	roots    []*clause

	trail      []literal
	decisions  []int // where each level starts in trail
	propagated int
	// These cursors into roots and trail skip the clauses that are known to be satisfied.
	rootsMet, plainMet, choicesMet int
	// choices holds the clauses before choicesMet that may still need a choice between packages of different names.
	choices []*clause
	// ties holds the decisions that had alternatives, in the order that they were made.
	ties       []tie
	conditions map[id]reverse

	stepsLeft int
}

func newSearch(r *rules, steps int) *search {
	packages := len(r.packages)
	return &search{
		rules: r, stepsLeft: steps, conditions: map[id]reverse{},
		truth: make([]bool, 2*packages), watchers: make([][]*clause, 2*packages),
		level: make([]int, packages), reason: make([]*clause, packages), needs: make([][]*clause, packages),
	}
}

func (s *search) holds(l literal) bool { return s.truth[l] }
func (s *search) fails(l literal) bool { return s.truth[l.not()] }

// run returns nil if it satisfies every clause, and otherwise an unsatisfiable subset of them.
func (s *search) run() ([]*clause, error) {
	for _, c := range s.clauses {
		switch {
		case len(c.literals) > 1:
			s.index(c)
		case len(c.literals) == 0 || s.fails(c.literals[0]):
			return s.core(c), nil
		case !s.holds(c.literals[0]):
			s.assign(c.literals[0], c)
		}
	}
	// Revising only improves a solution, so it must leave enough steps to find one again.
	reserve := s.stepsLeft - s.stepsLeft/8
	for s.stepsLeft > 0 {
		if broken := s.propagate(); broken != nil {
			if len(s.decisions) == 0 {
				return s.core(broken), nil
			}
			s.learn(broken)
		} else if best := s.choose(); best != nil {
			s.decide(best)
		} else if s.stepsLeft < reserve || !s.revise() {
			return nil, nil
		}
	}
	return nil, fmt.Errorf("%w: the search reached its limit; name the alternatives that you want in rpm.packages, or list fewer rpm.repos", ErrTooHard)
}

func (s *search) index(c *clause) {
	s.watch(c, 0, 1)
	if c.kind == asked || c.kind == kept {
		s.roots = append(s.roots, c)
	}
	if slices.ContainsFunc(c.literals, func(l literal) bool { return !l.isAbsent() }) {
		for _, l := range c.literals {
			if l.isAbsent() {
				s.needs[l.id()] = append(s.needs[l.id()], c)
			}
		}
	}
}

func (s *search) watch(c *clause, i, j int) {
	c.watched = [2]int32{int32(i), int32(j)}
	for _, k := range c.watched {
		s.watchers[c.literals[k]] = append(s.watchers[c.literals[k]], c)
	}
}

func (s *search) assign(l literal, reason *clause) {
	s.truth[l], s.level[l.id()], s.reason[l.id()] = true, len(s.decisions), reason
	s.trail = append(s.trail, l)
}

// propagate does unit propagation, and returns the first clause that becomes false, if any.
func (s *search) propagate() *clause {
	for ; s.propagated < len(s.trail); s.propagated++ {
		failed := s.trail[s.propagated].not()
		var broken *clause
		s.watchers[failed] = slices.DeleteFunc(s.watchers[failed], func(c *clause) bool {
			if c.literals[c.watched[0]] != failed {
				c.watched[0], c.watched[1] = c.watched[1], c.watched[0]
			}
			other := c.literals[c.watched[1]]
			s.stepsLeft--
			if broken != nil || s.holds(other) {
				return false
			}
			s.stepsLeft -= len(c.literals)
			for i, l := range c.literals {
				if l != other && !s.fails(l) {
					c.watched[0], s.watchers[l] = int32(i), append(s.watchers[l], c)
					return true
				}
			}
			if s.fails(other) {
				broken = c
			} else {
				s.assign(other, c)
			}
			return false
		})
		if broken != nil {
			return broken
		}
	}
	return nil
}

// learn derives a clause from a conflict, at the first unique implication point, and backjumps to where it is unit.
func (s *search) learn(broken *clause) {
	derived := &clause{kind: learnt, literals: []literal{0}}
	seen := map[id]bool{}
	open, at, backTo, deepest := 0, len(s.trail), 0, 0
	for c := broken; ; c = s.reason[s.trail[at].id()] {
		derived.sources = append(derived.sources, c)
		// Learnt clauses are never deleted, so charging extra steps for them also bounds memory.
		s.stepsLeft -= 32 * len(c.literals)
		for _, l := range c.literals {
			if seen[l.id()] {
				continue
			}
			seen[l.id()] = true
			level := s.level[l.id()]
			if level == len(s.decisions) {
				open++
				continue
			}
			derived.literals = append(derived.literals, l)
			if level >= backTo {
				backTo, deepest = level, len(derived.literals)-1
			}
		}
		for at--; !seen[s.trail[at].id()]; {
			at--
		}
		open--
		if open == 0 {
			break
		}
	}
	derived.literals[0] = s.trail[at].not()

	s.backjump(backTo)
	if deepest > 0 {
		s.watch(derived, 0, deepest)
	}
	s.assign(derived.literals[0], derived)
}

// backjump undoes every decision after the first level ones.
func (s *search) backjump(level int) {
	end := s.decisions[level]
	for _, l := range s.trail[end:] {
		s.truth[l] = false
	}
	s.trail, s.decisions, s.propagated = s.trail[:end], s.decisions[:level], end
	s.rootsMet, s.plainMet, s.choicesMet, s.choices = 0, 0, 0, nil
	s.ties = slices.DeleteFunc(s.ties, func(t tie) bool { return t.level >= level })
}

// core returns the original clauses that lead to a conflict before any decision, in their original order.
func (s *search) core(broken *clause) []*clause {
	used, traced := map[*clause]bool{}, map[id]bool{}
	pending := []*clause{broken}
	for i := 0; i < len(pending); i++ {
		for _, l := range pending[i].literals {
			if !traced[l.id()] {
				traced[l.id()], pending = true, append(pending, s.reason[l.id()])
			}
		}
	}
	for i := 0; i < len(pending); i++ {
		if c := pending[i]; !used[c] {
			used[c], pending = true, append(pending, c.sources...)
		}
	}
	return slices.DeleteFunc(slices.Clone(s.clauses), func(c *clause) bool { return !used[c] })
}
