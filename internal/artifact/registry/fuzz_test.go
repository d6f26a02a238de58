package registry

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzParseSite(f *testing.F) {
	for _, seed := range []string{"oci://Registry.Example.com:5000/a/b/", "localhost", "[::1]:5000", "index.docker.io/a", "u:p@a.b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if site, err := ParseSite(text); err == nil {
			if again, err := ParseSite(site.String()); err != nil || again != site {
				t.Errorf("%q became %s, then %s, %v", text, site, again, err)
			}
		}
	})
}

func FuzzHeldBytes(f *testing.F) {
	for _, seed := range []string{"0-99", "bytes=0-0", "0--1", "5-9", "0-9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if n, ok := heldBytes(text); ok && (n < 0 || n > 0 && !strings.HasSuffix(text, strconv.FormatInt(n-1, 10))) {
			t.Errorf("%q means %d bytes", text, n)
		}
	})
}
