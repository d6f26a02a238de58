package layout_test

import (
	"testing"

	"github.com/bundler/bundler/pkg/layout"
)

func FuzzMode(f *testing.F) {
	for _, seed := range []string{"0644", "7777", "10000", "-1", "0o7"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var mode, again layout.Mode
		if mode.UnmarshalText(text) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(mode.String())); err != nil || again != mode || layout.ModeOf(mode.FileMode()) != mode {
			t.Errorf("%q is %s, and then %s, %v", text, mode, again, err)
		}
	})
}
