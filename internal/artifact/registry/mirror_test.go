package registry

import (
	"errors"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
)

var someDigest = "sha256:" + strings.Repeat("a", 64)

func TestTheMostSpecificMirrorWins(t *testing.T) {
	t.Parallel()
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
		"LocalHost:5000/x":                {},
		"Docker.io/redis":                 {"", "hub.example:5000", "hub/library/redis"},
		"Quay.io/a/b":                     {"file", "", "/srv/my b"},
		"Site.Example:5000/x":             {"http", "all.example", "m/site.example-5000/x"},
		"Registry/x":                      {"http", "all.example", "m/registry/x"},
		"localhost/x":                     {},
	} {
		if got, _ := mirrorOf(mirrors, must(imageref.Parse(text))); got != want {
			t.Errorf("%s: got %#v, want %#v", text, got, want)
		}
	}
	for _, text := range []string{"docker.io", "=x", "x=", "a=ftp://b", "a=b/Upper", "a b=c", "a=file://", "a=https://me:hunter2@b"} {
		if _, err := ParseMirror(text); !errors.Is(err, failure.Input) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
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
