package chart

import (
	"bytes"
	"maps"
	"slices"
	"testing"
)

func FuzzIndex(f *testing.F) {
	f.Add([]byte("entries:\n  app:\n  - {version: 1.0.0, urls: [a.tgz]}\n  - {version: v2.0.0-rc1, urls: [b.tgz]}\n  - {version: 3.0.0, removed: true}\n  other: 7\n"), "1.0.0")
	f.Add([]byte("\ufeff"+`{"entries": {"app": [{"version": "1.30", "urls": ["//a/b"]}]}}`), "")
	f.Fuzz(func(t *testing.T, data []byte, exact string) {
		s := &search{name: "app", want: selector{exact: exact}}
		searches{s}.run(t.Context(), bytes.NewReader(data))
		chosen, err := s.result()
		if err == nil && (chosen.Removed || len(chosen.URLs) == 0 || !s.want.allows(chosen.Version)) {
			t.Errorf("%q gives %+v", exact, chosen)
		}
		versions := slices.Sorted(maps.Keys(s.entries))
		slices.Reverse(versions)
		if again, _ := s.want.chooseAmong(s.name, versions, 0); again != chosen.Version {
			t.Errorf("the order decides between %s and %s", chosen.Version, again)
		}
	})
}
