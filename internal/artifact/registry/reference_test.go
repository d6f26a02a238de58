package registry

import (
	"errors"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

var someDigest = "sha256:" + strings.Repeat("a", 64)

func TestReferencesAreSpeltAsContainerdDoes(t *testing.T) {
	for text, want := range map[string]string{
		"redis":                          "docker.io/library/redis",
		"redis:7.4":                      "docker.io/library/redis:7.4",
		"rancher/pause:3.6":              "docker.io/rancher/pause:3.6",
		"index.docker.io/redis":          "docker.io/library/redis",
		"oci://GHCR.io/org/chart:1.0_up": "ghcr.io/org/chart:1.0_up",
		"localhost/x":                    "localhost/x",
		"registry:5000/a/b":              "registry:5000/a/b",
		"[::1]:5000/x:v1@" + someDigest:  "[::1]:5000/x:v1@" + someDigest,
	} {
		if ref, err := Parse(text); err != nil || ref.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, ref, err, want)
		}
	}
	for _, text := range []string{
		"", "Redis", "x:", "x:1+up", "x@sha256:abc", "https://example.com/x", "example.com/", "example.com/a/../b", "./dist/oci",
		strings.Repeat("x", 300), "me:hunter2@example.com/x", "me:hunter2@example.com", "https://me:hunter2@example.com",
	} {
		if _, err := Parse(text); !errors.Is(err, failure.Input) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestTheMostSpecificMirrorWins(t *testing.T) {
	mirrors := parseMirrors("docker.io/rancher=https://rancher.example/", "index.docker.io=hub.example:5000/hub", "*=http://all.example/m", "quay.io/a/b=file:///srv/my%20b")
	for text, want := range map[string]place{
		"redis":                           {"", "hub.example:5000", "hub/library/redis"},
		"registry-1.docker.io/charts/app": {"", "hub.example:5000", "hub/charts/app"},
		"rancher/pause":                   {"https", "rancher.example", "pause"},
		"rancherlabs/x":                   {"", "hub.example:5000", "hub/rancherlabs/x"},
		"quay.io/a/b":                     {"file", "", "/srv/my b"},
		"quay.io/a/bc":                    {"http", "all.example", "m/quay.io/a/bc"},
		"site.example:5000/x":             {"http", "all.example", "m/site.example-5000/x"},
		"127.0.0.1:5000/x":                {},
		"localhost/x":                     {},
	} {
		if got, _ := mirrorOf(mirrors, must(Parse(text))); got != want {
			t.Errorf("%s: got %#v, want %#v", text, got, want)
		}
	}
	for _, text := range []string{"docker.io", "=x", "x=", "a=ftp://b", "a=b/Upper", "a b=c", "a=file://", "a=https://me:hunter2@b"} {
		if _, err := ParseMirror(text); !errors.Is(err, failure.Input) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("oci://example.com:5000/a/b:v1@" + someDigest)
	f.Add("redis")
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := Parse(text); err == nil {
			if again, err := Parse(ref.String()); err != nil || again != ref {
				t.Errorf("%q became %s, then %s, %v", text, ref, again, err)
			}
		}
	})
}

func FuzzParseMirror(f *testing.F) {
	f.Add("*=http://example.com/m")
	f.Add("docker.io/library=file:///srv")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := ParseMirror(text); err == nil && m.to.scheme != "file" && strings.ContainsAny(m.to.String(), "@?# ") {
			t.Errorf("%q gives the unsafe address %s", text, m.to)
		}
	})
}

func FuzzParseChallenges(f *testing.F) {
	f.Add("repository:a/b:pull,push")
	f.Add("Basic realm=x")
	f.Fuzz(func(t *testing.T, scope string) {
		bearer, basic := parseChallenges([]string{`Negotiate, Bearer realm=r, Scope="` + scope + `"`})
		if !strings.ContainsAny(scope, `"\`) && (bearer["scope"] != scope || bearer["realm"] != "r" || basic) {
			t.Errorf("scope %q: got %q, basic %v", scope, bearer, basic)
		}
	})
}
