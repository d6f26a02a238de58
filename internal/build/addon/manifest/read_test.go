package manifest_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/spec/profile"
)

const configMap = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`

// folder makes a manifest for each name, and a link for each "name -> target".
func folder(t *testing.T, names ...string) profile.Path {
	t.Helper()
	dir := t.TempDir()
	for _, entry := range names {
		name, target, isLink := strings.Cut(entry, " -> ")
		name = filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if isLink {
			err = errors.Join(err, os.Symlink(target, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(configMap), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return profile.Path{Host: dir, Name: "m"}
}

func TestFolderIsReadInTheByteOrderOfItsPaths(t *testing.T) {
	t.Parallel()
	objects, err := manifest.Read(folder(t, "a/z.yml", "a.yaml", "a-b.JSON", "Z.YAML", "README.md", "a.yaml~", "._a.yaml",
		".data/x.yaml", "linked -> .data", "a/loop -> ..", "b.yaml -> a.yaml"))
	var origins []string
	for _, o := range objects {
		origins = append(origins, o.Origin)
	}
	const want = "m/Z.YAML m/a-b.JSON m/a.yaml m/a/z.yml m/b.yaml m/linked/x.yaml"
	if got := strings.Join(origins, " "); err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestNamedFileIsReadWhateverItsEnding(t *testing.T) {
	t.Parallel()
	objects, err := manifest.Read(profile.Path{Host: filepath.Join(folder(t, "install").Host, "install"), Name: "../install"})
	if err != nil || len(objects) != 1 || objects[0].Origin != "../install" {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestFolderThatIsNotManifestsIsRefusedByCause(t *testing.T) {
	t.Parallel()
	for entry, reason := range map[string]string{
		"notes.txt":               "m holds no Kubernetes objects",
		"base/kustomization.yaml": "m/base/kustomization.yaml is for Kustomize",
		"Chart.yaml":              "m/Chart.yaml makes its directory a Helm chart",
		"shared -> gone":          "m/shared is a link to gone",
		"self.yaml -> self.yaml":  "m/self.yaml is a link to self.yaml",
	} {
		_, err := manifest.Read(folder(t, entry))
		refused(t, err, reason)
	}
}

func TestReadingStopsAtItsLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("generates input at the size limits")
	}
	t.Parallel()
	large := folder(t, "a.yaml")
	if err := os.Truncate(filepath.Join(large.Host, "a.yaml"), 65<<20); err != nil {
		t.Fatal(err)
	}
	_, err := manifest.Read(large)
	refused(t, err, "more than 64.0 MiB")

	// Each level doubles the paths to the last.
	names := []string{"o/x.txt"}
	for level := 'a'; level < 'o'; level++ {
		names = append(names, string(level)+"/1 -> ../"+string(level+1), string(level)+"/2 -> ../"+string(level+1))
	}
	_, err = manifest.Read(folder(t, names...))
	refused(t, err, "more than 10000 files")
}
