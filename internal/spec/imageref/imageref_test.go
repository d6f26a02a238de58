package imageref_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
)

var someDigest = "sha256:" + strings.Repeat("a", 64)

func TestReferencesAreSpeltAsContainerdDoes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"redis":                          "docker.io/library/redis",
		"redis:7.4":                      "docker.io/library/redis:7.4",
		"rancher/pause:3.6":              "docker.io/rancher/pause:3.6",
		"index.docker.io/redis":          "docker.io/library/redis",
		"oci://GHCR.io/org/chart:1.0_up": "GHCR.io/org/chart:1.0_up",
		"Docker.io/redis":                "Docker.io/redis",
		"Registry/app:V1":                "Registry/app:V1",
		"localhost/x":                    "localhost/x",
		"registry:5000/a/b":              "registry:5000/a/b",
		"[::1]:5000/x:v1@" + someDigest:  "[::1]:5000/x:v1@" + someDigest,
	} {
		if ref, err := imageref.Parse(text); err != nil || ref.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, ref, err, want)
		}
	}
	for _, text := range []string{
		"", "Redis", "x:", "x:1+up", "x@sha256:abc", "https://example.com/x", "example.com/", "example.com/a/../b", "./dist/oci",
		"x:1:2", "my_host.com/x", "My_Org/x", "example.com/App", strings.Repeat("a", 64),
		strings.Repeat("x", 300), "me:hunter2@example.com/x", "me:hunter2@example.com", "https://me:hunter2@example.com",
	} {
		if _, err := imageref.Parse(text); !errors.Is(err, failure.Input) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestTheCanonicalFormIgnoresTheCaseOfAHost(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"Registry.Example.com/app:V1": "registry.example.com/app:V1",
		"Docker.io/redis":             "docker.io/library/redis",
		"Index.Docker.io/a/b":         "docker.io/a/b",
		"Registry/app":                "Registry/app",
		"Quay.io/*":                   "Quay.io/*",
	} {
		if got := imageref.CanonicalName(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("oci://example.com:5000/a/b:v1@" + someDigest)
	f.Add("redis")
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := imageref.Parse(text); err == nil {
			if again, err := imageref.Parse(ref.String()); err != nil || again != ref {
				t.Errorf("%q became %s, then %s, %v", text, ref, again, err)
			}
		}
	})
}
