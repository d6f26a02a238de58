package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/bundler/bundler/internal/spec/profile"
)

var yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```")

func TestTheWalkthroughsProfileIsValidAtEachStep(t *testing.T) {
	page, err := os.ReadFile("guides/getting-started.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := yamlBlock.FindAllSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatal("found no profile")
	}
	name := filepath.Join(t.TempDir(), "edge.yaml")
	var text []byte
	for _, block := range blocks {
		text = append(text, block[1]...)
		if err := os.WriteFile(name, text, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, warnings, err := profile.Load(name); err != nil || len(warnings) > 0 {
			t.Errorf("%v, with the warnings %v, in:\n%s", err, warnings, text)
		}
	}
}
