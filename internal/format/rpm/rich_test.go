package rpm_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/format/rpm"
)

var richForms = map[string]string{
	"(a)":                               "a",
	"( a  or\tb or c )":                 "(a or b or c)",
	"(perl(A::B) >= 1:2-3 and c(x)(y))": "(perl(A::B) >= 1:2-3 and c(x)(y))",
	"((a => 1 with a < 2) if b else c)": "((a >= 1 with a < 2) if b else c)",
	"(a unless (b without (c or d)))":   "(a unless (b without (c or d)))",
}

func TestRichDependencyIsParsed(t *testing.T) {
	t.Parallel()
	for text, want := range richForms {
		if got, err := (rpm.Dependency{Name: text}).Expression(); err != nil || got.String() != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestMalformedRichDependencyIsRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"(", "()", "(a", "(a or)", "(a b)", "(a or b and c)", "(a) b", "(a >= )", "(a else b)", "(a if b if c)",
		"(a if b else c else d)", "(a without b without c)", "((a and b) with c)", strings.Repeat("(", 1<<20),
	} {
		if got, err := (rpm.Dependency{Name: text}).Expression(); err == nil {
			t.Errorf("%.40s: got %s", text, got)
		}
	}
}

func TestVersionRangesOverlapAsInRPM(t *testing.T) {
	t.Parallel()
	for pair, want := range map[[2]string]bool{
		{"a", "a > 9"}: true, {"a = 1-5", "a = 1"}: true, {"a = 1-5", "a > 1"}: false, {"a = 1", "a > 1-5"}: true,
		{"a = 1-5", "a < 1-5"}: false, {"a = 1:1", "a > 9"}: true, {"a = 2~rc1", "a >= 2"}: false, {"a = 2^git", "a > 2"}: true,
		{"a < 1", "a > 2"}: false, {"a > 1", "a < 2"}: true, {"a <= 1", "a >= 1"}: true,
	} {
		a, _ := rpm.ParseDependency(pair[0])
		b, _ := rpm.ParseDependency(pair[1])
		if a.Overlaps(b) != want || b.Overlaps(a) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

func FuzzRichDependency(f *testing.F) {
	for text := range richForms {
		f.Add(text[1:])
	}
	f.Fuzz(func(t *testing.T, text string) {
		// A version's spelling is normalised, and an empty one cannot be written back.
		e, err := rpm.Dependency{Name: "(" + text}.Expression()
		if err != nil || e.Operator == "" || strings.ContainsAny(text, ":-") {
			return
		}
		if again, err := (rpm.Dependency{Name: e.String()}).Expression(); err != nil || again.String() != e.String() {
			t.Errorf("%s came back as %s, %v", e, again, err)
		}
	})
}
