package profiles_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/cli"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/profile"
)

func bundler(t *testing.T, args ...string) (said string, ok bool) {
	var out strings.Builder
	code := cli.Main(t.Context(), args, strings.NewReader(""), new(strings.Builder), &out)
	return out.String(), code == 0
}

func mustRun(t *testing.T, args ...string) string {
	t.Helper()
	said, ok := bundler(t, args...)
	if !ok {
		t.Fatalf("bundler %s:\n%s", args, said)
	}
	return said
}

func save(t *testing.T, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEveryProfileBuildsWithoutWarningsAgainstTheStandIn(t *testing.T) {
	names := ocitest.Must(filepath.Glob("*.yaml"))
	if len(names) == 0 {
		t.Fatal("no profiles")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			enterCopy(t, names)
			prof, _, err := profile.Load(name)
			if err != nil {
				t.Fatal(err)
			}
			server := upstream.Start(t)
			if err := server.Satisfy(prof, 1<<10); err != nil {
				t.Fatal(err)
			}
			registry := images.Start(t)
			registry.Generate(images.Spec{})
			mustRun(t, "keygen", "--output-key-prefix", "test")
			build := func(name string) []string {
				return []string{"build", name, "-o", "out", "--key", "test.key", "--cache-dir", "cache", "--mirror", server.Mirror(), "--registry-mirror", registry.Mirror()}
			}
			if prof.RPM != nil {
				if said, ok := bundler(t, build(name)...); ok || !strings.Contains(said, "rpm.rke2Key") {
					t.Fatalf("the stand-in's key should not pass for Rancher's:\n%s", said)
				}
				save(t, "stand-in.asc", ocitest.Must(upstream.Key()).Public())
				text := "apiVersion: bundler/v1\nname: resigned\nextends: " + name + "\nrpm:\n  rke2Key: stand-in.asc\n  repos:\n"
				for _, repo := range prof.RPM.Repos {
					text += "  - {name: " + repo.Name + ", fingerprint: " + ocitest.Must(upstream.DistributionKey()).Fingerprint() + "}\n"
				}
				save(t, "resigned.yaml", []byte(text))
				name = "resigned.yaml"
			}
			if said := mustRun(t, build(name)...); strings.Contains(said, "warning") {
				t.Error(said)
			}
			mustRun(t, "verify", "out/oci", "--key", "test.pub")
		})
	}
}

// enterCopy moves to a copy of the profiles, away from the user's own locks and settings.
func enterCopy(t *testing.T, names []string) {
	t.Helper()
	dir := t.TempDir()
	for _, name := range names {
		save(t, filepath.Join(dir, name), ocitest.Must(os.ReadFile(name)))
	}
	if err := os.CopyFS(filepath.Join(dir, "sites"), os.DirFS("sites")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "BUNDLER_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("COSIGN_PASSWORD", "")
}
