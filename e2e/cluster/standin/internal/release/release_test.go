package release

import "testing"

func TestEachChangeStartsAtItsPatchOfEachMinor(t *testing.T) {
	type traits struct{ cache, digestNames, cachedNames bool }
	for tag, want := range map[string]traits{
		"v1.29.15+rke2r1": {},
		"v1.33.0+rke2r1":  {},
		"v1.33.1+rke2r1":  {cache: true},
		"v1.34.2+rke2r1":  {cache: true},
		"v1.34.3+rke2r1":  {cache: true, digestNames: true},
		"v1.34.9+rke2r1":  {cache: true, digestNames: true},
		"v1.34.10+rke2r1": {true, true, true},
		"v1.35.6+rke2r1":  {cache: true, digestNames: true},
		"v1.35.7+rke2r1":  {true, true, true},
		"v1.37.0+rke2r1":  {true, true, true},
	} {
		r, err := Parse(tag)
		if got := (traits{r.HasImageCache(), r.AddsDigestNames(), r.CachesImageNames()}); err != nil || got != want {
			t.Errorf("%s: got %+v and %v, want %+v", tag, got, err, want)
		}
	}
}
