package cli

import (
	"testing"
)

func FuzzAge(f *testing.F) {
	for _, seed := range []string{"30d", "65535d", "1h30m", "48h", "-1h", "1.5d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var read, again age
		if read.Set(text) != nil {
			return
		}
		if err := again.Set(read.String()); read < 0 || err == nil && again != read {
			t.Errorf("%q is %s, and then %s", text, read.String(), again.String())
		}
	})
}
