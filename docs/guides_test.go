package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/profile"
)

func TestTheGuidesStayShort(t *testing.T) {
	const limit = 10_000
	words := 0
	for _, page := range pagesUnder(t, "guides") {
		words += len(strings.Fields(readPage(t, page)))
	}
	if words >= limit {
		t.Errorf("the guides have %d words, want fewer than %d; move details to the reference", words, limit)
	}
}

// namedProfile matches a complete profile, which a guide starts with its file name in a comment.
var namedProfile = regexp.MustCompile("(?ms)^```yaml\n# (\\S+\\.yaml)\n(.*?)^```")

// localFiles are the files that those profiles expect to find beside them.
var localFiles = map[string]string{
	"host-packages.txt":     "bash\n",
	"charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
	"web-values.yaml":       "replicas: 2\n",
	"policies/shop.yaml":    "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n",
}

func TestTheCompleteProfilesInTheGuidesLoad(t *testing.T) {
	for _, page := range []string{"guides/profiles.md", "guides/addons.md"} {
		examples := namedProfile.FindAllStringSubmatch(readPage(t, page), -1)
		if len(examples) == 0 {
			t.Errorf("found no profile in %s", page)
		}
		// The profiles of a page share a directory, so that one can extend another.
		dir := t.TempDir()
		for name, text := range localFiles {
			saveFile(t, filepath.Join(dir, name), text)
		}
		for _, example := range examples {
			name := filepath.Join(dir, example[1])
			saveFile(t, name, example[2])
			if _, warnings, err := profile.Load(name); err != nil || len(warnings) > 0 {
				t.Errorf("%s in %s: %v, with the warnings %v", example[1], page, err, warnings)
			}
		}
	}
}

func saveFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
