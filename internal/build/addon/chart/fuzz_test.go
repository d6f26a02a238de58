package chart

import (
	"maps"
	"slices"
	"testing"
)

func FuzzIndex(f *testing.F) {
	f.Add([]byte("entries:\n  app:\n  - {version: 1.0.0, urls: [a.tgz]}\n  - {version: v2.0.0-rc1, urls: [b.tgz]}\n  - {version: 3.0.0, removed: true}\n  other: 7\n"), "1.0.0")
	f.Add([]byte("\ufeff"+`{"entries": {"app": [{"version": "1.30", "urls": ["//a/b"]}]}}`), "")
	f.Fuzz(func(t *testing.T, data []byte, exact string) {
		charts, _ := parseIndex(data)
		for name, entries := range charts {
			versions, want := slices.Sorted(maps.Keys(entries)), selector{exact: exact}
			chosen, err := want.choose(name, versions)
			if e := entries[chosen]; err == nil && (e.Removed || len(e.URLs) == 0 || !want.allows(e.Version)) {
				t.Errorf("%q gives %+v", exact, e)
			}
			slices.Reverse(versions)
			if again, _ := want.choose(name, versions); again != chosen {
				t.Errorf("the order decides between %s and %s", chosen, again)
			}
		}
	})
}
