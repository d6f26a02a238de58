package compose

import (
	"errors"
	"fmt"
	"testing"

	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestOnlyNestedCallsOfATemplateCountAsDepth(t *testing.T) {
	t.Parallel()
	render := func(text string) ([]byte, error) {
		return Render(&profile.Profile{}, rke2.Version{}, rke2.AMD64, profile.File{Path: "/etc/x", Content: text})
	}
	if _, err := render(`{{ define "f" }}{{ range 2 }}{{ template "f" }}{{ end }}{{ end }}{{ template "f" }}`); !errors.Is(err, errDepth) {
		t.Errorf("a recursion in a loop gives %v", err)
	}
	if out, err := render(fmt.Sprintf(`{{ define "f" }}x{{ end }}{{ range %d }}{{ template "f" }}{{ end }}`, 2*maxDepth)); len(out) != 2*maxDepth {
		t.Errorf("calls one after another give %d bytes and %v", len(out), err)
	}
}
