package bytesize

import (
	"errors"
	"math"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

func TestSizePicksAUnit(t *testing.T) {
	t.Parallel()
	for n, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1024: "1.0 KiB", 1<<20 - 1: "1.0 MiB", 1285 << 20: "1.3 GiB", math.MaxInt64: "8.0 EiB",
	} {
		if got := Size(n); got != want {
			t.Errorf("Size(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestParseReadsSizesAsTyped(t *testing.T) {
	t.Parallel()
	for s, want := range map[string]int64{
		"0": 0, "010": 10, "12B": 12, "4G": 4 << 30, "4g": 4 << 30, "4Gi": 4 << 30, "512MiB": 512 << 20,
		"100MB": 100e6, "4.7 GB": 47e8, "1.5k": 1536,
	} {
		if got, err := Parse(s); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", s, got, err, want)
		}
	}
	for _, s := range []string{"", "G", "-1", "1e3", "4,7G", "4X", "4iB", "8E", "99999999999999999999"} {
		if got, err := Parse(s); !errors.Is(err, failure.Input) {
			t.Errorf("Parse(%q) = %d, %v; want a refusal", s, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("1.5 GiB")
	f.Fuzz(func(t *testing.T, s string) {
		if n, err := Parse(s); err == nil && n < 0 {
			t.Errorf("Parse(%q) = %d", s, n)
		} else if again, err := Parse(Size(n)); n < 1<<62 && (err != nil || max(again-n, n-again) > n/20) {
			t.Errorf("%d is printed as %s, which is %d, %v", n, Size(n), again, err)
		}
	})
}
