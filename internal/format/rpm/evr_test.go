package rpm

import (
	"cmp"
	"encoding/json"
	"errors"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/realdata"
)

func TestVersionsSortAsInRPM(t *testing.T) {
	t.Parallel()
	// Oldest first; the versions of one row are equal.
	rows := [][]string{
		{"~1"}, {"a"}, {"1.0~~"}, {"1.0~rc1"}, {"1.0~rc1^git1"}, {"1.0", "1_00", "0:1..0."}, {"1.0-~1"}, {"1.0-1"}, {"1.0-1.el9"},
		{"1.0^"}, {"1.0^git1"}, {"1.0Z"}, {"1.0a", "1.0.a"}, {"1.0.1"}, {"1.34.3~rc1~rke2r1"}, {"1.34.3~rke2r2"},
		{"1.34.3~rke2r10"}, {"1.34.3"}, {"99999999999999999999998"}, {"99999999999999999999999"}, {"1:0"},
	}
	rank := map[EVR]int{}
	for i, row := range rows {
		for _, text := range row {
			evr, err := ParseEVR(text)
			if err != nil {
				t.Fatal(err)
			}
			rank[evr] = i
		}
	}
	for a := range rank {
		for b := range rank {
			if got, want := a.Compare(b), cmp.Compare(rank[a], rank[b]); got != want {
				t.Errorf("%s against %s: got %d, want %d", a, b, got, want)
			}
		}
	}
}

func TestVersionsSortAsInThePublishedTable(t *testing.T) {
	t.Parallel()
	var table []struct {
		A, B   string
		Expect int
	}
	if err := json.Unmarshal(realdata.Read(t, "rpm/vercmp.json"), &table); err != nil || len(table) == 0 {
		t.Fatalf("%d rows, %v", len(table), err)
	}
	for _, row := range table {
		if got := (EVR{Version: row.A}).Compare(EVR{Version: row.B}); got != row.Expect {
			t.Errorf("%q against %q: got %d, want %d", row.A, row.B, got, row.Expect)
		}
	}
}

func TestMalformedVersionsAreRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "1:", "-1", "1-", "x:1", "-1:1", "1:2:3", "1 .0", "99999999999:1"} {
		if evr, err := ParseEVR(text); !errors.Is(err, failure.Input) {
			t.Errorf("%q: got %v, %v", text, evr, err)
		}
	}
}

func FuzzParseEVR(f *testing.F) {
	f.Add("3:1.0~rc1-2.el9", "1.0^a")
	f.Fuzz(func(t *testing.T, left, right string) {
		a, err := ParseEVR(left)
		if err != nil {
			return
		}
		if again, err := ParseEVR(a.String()); err != nil || again != a {
			t.Errorf("%q reads back as %v, %v", a, again, err)
		}
		if b := splitEVR(right); a.Compare(b) != -b.Compare(a) {
			t.Errorf("%q and %q disagree on their order", a, b)
		}
	})
}
