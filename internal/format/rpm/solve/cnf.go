package solve

import (
	"slices"

	"github.com/bundler/bundler/internal/format/rpm"
)

// form is a formula in conjunctive normal form: every one of its clauses must hold.
type form [][]literal

// normalize returns the clauses under which e evaluates to want.
func (r *rules) normalize(e rpm.Expression, want bool) (form, error) {
	switch e.Operator {
	case rpm.And, rpm.Or:
		terms := make([]term, len(e.Operands))
		for i, operand := range e.Operands {
			terms[i] = term{operand, want}
		}
		return r.combine((e.Operator == rpm.And) == want, terms...)
	case rpm.If, rpm.Unless:
		subject, condition, isIf := e.Operands[0], e.Operands[1], e.Operator == rpm.If
		if len(e.Operands) == 2 {
			// "a if b" is "a or not b", and "a unless b" is "a and not b".
			return r.combine(isIf != want, term{subject, want}, term{condition, !want})
		}
		first, err := r.combine(false, term{subject, want}, term{condition, !isIf})
		if err != nil {
			return nil, err
		}
		second, err := r.combine(false, term{e.Operands[2], want}, term{condition, isIf})
		return append(first, second...), err
	case rpm.With, rpm.Without:
	}
	providers := r.providers(e)
	if want {
		return form{r.anyOf(providers)}, nil
	}
	var none form
	for _, n := range providers {
		none = append(none, []literal{absent(n)})
	}
	return none, nil
}

type term struct {
	rpm.Expression
	want bool
}

// combine returns the conjunction of terms if all is set, and otherwise their disjunction.
func (r *rules) combine(all bool, terms ...term) (form, error) {
	var whole form
	size := 0
	for i, t := range terms {
		part, err := r.normalize(t.Expression, t.want)
		if err != nil {
			return nil, err
		}
		left := whole
		if all || i == 0 {
			left = form{nil}
		} else {
			whole, size = nil, 0
		}
		for _, a := range left {
			for _, b := range part {
				size += len(a) + len(b) + clauseOverhead
				if err := r.checkSize(size); err != nil {
					return nil, err
				}
				joined := slices.Concat(a, b)
				slices.SortStableFunc(joined, func(k, l literal) int {
					return trueFirst(r.isInstalled(k.id()), r.isInstalled(l.id()))
				})
				whole = append(whole, joined)
			}
		}
	}
	return whole, nil
}
