package secret

import (
	"regexp"
	"strings"
	"testing"
)

// FuzzFile checks that any content can be searched, and that a finding's name can be pasted into a profile.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"A_TOKEN=\"a\" b = c=", "=", "token: a\n'a: b': {password: c}", "https://a:b@c?sig=%zz", "PK\x03\x04", "\x1f\x8b", "\xff\xfeA\x00",
		"-----BEGIN PRIVATE KEY-----\\n" + strings.Repeat("abcdefgh", 8), "{kind: Secret, data: {a: YQ==}}",
	} {
		f.Add(seed)
	}
	plain := regexp.MustCompile(`^[\w.+/-]*$`)
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"/a", "/a.yaml", dropIns + "/a.yaml"} {
			s := newSearch(everything)
			if err := s.file(name, strings.NewReader(content)); err != nil {
				t.Fatal(err)
			}
			for _, h := range s.Hits {
				if !plain.MatchString(h.Path) {
					t.Errorf("the name %q needs quotes", h.Path)
				}
			}
		}
	})
}
