package fetch

import (
	"maps"
	"strings"
	"testing"
)

func FuzzNetrcKeepsAPassword(f *testing.F) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, seed := range []string{"", "#a b", `a"\`, "machine", "default", "x\" machine other password \"y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		password = strings.ReplaceAll(password, "\n", "")
		got := parseNetrc("machine Host login me\r\n password \"" + escape.Replace(password) + "\"\r\ndefault password other\n")
		if !maps.Equal(got, map[string]Credentials{"host": {"me", password}}) {
			t.Errorf("%q is read as %q", password, got["host"].Password)
		}
	})
}
