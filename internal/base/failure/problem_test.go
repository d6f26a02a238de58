package failure

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

type hiding struct{ error }

func (hiding) Error() string   { return "https://host is down" }
func (h hiding) Unwrap() error { return h.error }

func TestProblemsFollowTheTypesInAnError(t *testing.T) {
	t.Parallel()
	a, b := errors.New("a"), errors.New("b")
	for name, c := range map[string]struct {
		err  error
		text string
		want []Problem
	}{
		"a plain error that looks positioned": {Input.Errorf("f:1:2: a\nb"), "f:1:2: a\nb", []Problem{{Message: "f:1:2: a\nb"}}},
		"two causes in one sentence":          {fmt.Errorf("%w, since %w", a, b), "a, since b", []Problem{{Message: "a, since b"}}},
		"joined and wrapped": {
			fmt.Errorf("x: %w; retry", Network.Mark(errors.Join(a, b))), "x: a\nb; retry",
			[]Problem{{Message: "x: a; retry"}, {Message: "x: b; retry"}},
		},
		"the nearest position": {
			At("outer", 1, 2, errors.Join(a, At("inner", 3, 0, b))), "outer:1:2: a\ninner:3: b",
			[]Problem{{Message: "a", File: "outer", Line: 1, Column: 2}, {Message: "b", File: "inner", Line: 3}},
		},
		"sites": {
			ForSites(errors.Join(WithProblems(a, Problem{Message: "a", Finding: "f"}), ForSites(b, "oslo")), "bern", "rome"), "a\nb",
			[]Problem{{Message: "a", Finding: "f", Site: "bern"}, {Message: "a", Finding: "f", Site: "rome"}, {Message: "b", Site: "oslo"}},
		},
		"a hidden cause": {
			hiding{errors.Join(errors.New("https://u:password@host is down"), b)}, "https://host is down",
			[]Problem{{Message: "https://host is down"}},
		},
	} {
		if got := Problems(c.err); !slices.Equal(got, c.want) || c.err.Error() != c.text {
			t.Errorf("%s: %q has the problems %+v; want %q and %+v", name, c.err, got, c.text, c.want)
		}
	}
}

func TestCarriersKeepTheKind(t *testing.T) {
	t.Parallel()
	err := ForSites(At("f", 1, 1, WithProblems(Verification.Errorf("a"), Problem{Message: "a"})), "oslo")
	if kind, _ := KindOf(err); kind != Verification {
		t.Errorf("the kind is %q", kind)
	}
}
