package solve

import (
	"slices"

	"github.com/bundler/bundler/internal/format/rpm"
)

// wish is a Recommends or a Suggests, as seen from a package that would meet it.
type wish struct {
	isRecommends bool
	// given holds the packages that must be installed for the wish to count: its owner, and those in its conditions.
	given []id
}

// addWishes records what a package recommends and suggests. A malformed weak dependency is ignored, as by dnf.
func (r *rules) addWishes(owner id) error {
	weak := r.packages[owner].Weak
	for i, d := range slices.Concat(weak.Recommends, weak.Suggests) {
		e, err := d.Expression()
		if err != nil {
			continue
		}
		clauses, err := r.normalize(e, true)
		if err != nil {
			return err
		}
		for _, literals := range clauses {
			r.addWish(wish{i < len(weak.Recommends), []id{owner}}, literals)
		}
	}
	return r.checkSize(0)
}

func (r *rules) addWish(w wish, literals []literal) {
	for _, l := range literals {
		if l.isAbsent() {
			w.given = append(w.given, l.id())
		}
	}
	for _, l := range literals {
		if !l.isAbsent() {
			r.wishes[l.id()] = append(r.wishes[l.id()], w)
		}
	}
	r.size += clauseOverhead * len(literals)
}

// isRecommended reports whether an installed or chosen package recommends n, or is supplemented by it.
func (s *search) isRecommended(n id) bool {
	return s.isWished(n, true) || slices.ContainsFunc(s.reverseOf(n).supplements, s.meets)
}

// isSuggested reports whether an installed or chosen package suggests n, or is enhanced by it.
func (s *search) isSuggested(n id) bool {
	return s.isWished(n, false) || slices.ContainsFunc(s.reverseOf(n).enhances, s.meets)
}

func (s *search) isWished(n id, isRecommends bool) bool {
	s.stepsLeft -= len(s.wishes[n])
	return slices.ContainsFunc(s.wishes[n], func(w wish) bool {
		return w.isRecommends == isRecommends && !slices.ContainsFunc(w.given, func(m id) bool { return !s.holds(present(m)) })
	})
}

// reverse holds a package's Supplements and Enhances.
type reverse struct{ supplements, enhances []condition }

// condition is an expression whose leaves have been looked up.
type condition struct {
	operator  rpm.Operator
	operands  []condition
	providers []id
}

func (s *search) reverseOf(n id) reverse {
	found, known := s.conditions[n]
	if !known {
		weak := s.packages[n].Weak
		found = reverse{s.conditionsOf(weak.Supplements), s.conditionsOf(weak.Enhances)}
		s.conditions[n] = found
	}
	return found
}

func (p *Pool) conditionsOf(list []rpm.Dependency) (conditions []condition) {
	for _, d := range list {
		if e, err := d.Expression(); err == nil {
			conditions = append(conditions, p.conditionOf(e))
		}
	}
	return conditions
}

func (p *Pool) conditionOf(e rpm.Expression) condition {
	if e.Operator == "" || e.Operator == rpm.With || e.Operator == rpm.Without {
		return condition{providers: p.providers(e)}
	}
	c := condition{operator: e.Operator}
	for _, operand := range e.Operands {
		c.operands = append(c.operands, p.conditionOf(operand))
	}
	return c
}

// meets evaluates a condition over the packages that are installed or chosen so far.
func (s *search) meets(c condition) bool {
	s.stepsLeft -= 1 + len(c.providers)
	switch c.operator {
	case rpm.And:
		return !slices.ContainsFunc(c.operands, func(operand condition) bool { return !s.meets(operand) })
	case rpm.Or:
		return slices.ContainsFunc(c.operands, s.meets)
	case rpm.If, rpm.Unless:
		if s.meets(c.operands[1]) == (c.operator == rpm.If) {
			return s.meets(c.operands[0])
		}
		if len(c.operands) == 3 {
			return s.meets(c.operands[2])
		}
		return c.operator == rpm.If
	default:
		return slices.ContainsFunc(c.providers, func(n id) bool { return s.holds(present(n)) })
	}
}
