package artifact

import (
	"strings"
	"testing"
)

func FuzzCutSelector(f *testing.F) {
	for _, seed := range []string{"dist/edge", "a:b/edge:v1", "edge:v1@sha256:00", "edge@sha256:", "edge:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		dir, selector := cutSelector(arg)
		rest, ok := strings.CutPrefix(arg, dir)
		if !ok || !strings.HasSuffix(rest, selector) || strings.Contains(rest, "/") || rest != "" && rest[0] != ':' && rest[0] != '@' {
			t.Errorf("%q is cut into %q and %q", arg, dir, selector)
		}
	})
}
