package drive

import (
	"strings"
	"testing"
)

func FuzzOnlyAStarIsSpecialInAPattern(f *testing.F) {
	f.Add("Samsung SSD_980 (1TB)", "samsung ssd 980 (1tb)")
	f.Add("a.|b", "ax")
	f.Add("\xb1", "\xd6") // halves of one letter
	f.Fuzz(func(t *testing.T, pattern, value string) {
		pattern = strings.ReplaceAll(pattern, "*", "")
		if len(pattern) > 128 {
			return
		}
		if got := matches([]string{pattern}, value); got != (value != "" && normalise(pattern) == normalise(value)) {
			t.Errorf("%q against %q: %v", pattern, value, got)
		}
		if !matches([]string{"*" + pattern + "*"}, value+"<"+pattern+">") {
			t.Errorf("%q is not found after %q", pattern, value)
		}
	})
}
