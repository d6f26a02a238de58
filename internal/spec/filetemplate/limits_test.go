package filetemplate

import (
	"errors"
	"fmt"
	"testing"
)

func render(text string, facts Facts) (string, error) {
	t, err := Parse("/etc/x", []byte(text))
	if err != nil {
		return "", err
	}
	out, err := t.Render(facts)
	return string(out), err
}

func TestOnlyNestedCallsOfATemplateCountAsDepth(t *testing.T) {
	t.Parallel()
	if _, err := render(`{{ define "f" }}{{ range 2 }}{{ template "f" }}{{ end }}{{ end }}{{ template "f" }}`, Facts{}); !errors.Is(err, errDepth) {
		t.Errorf("a recursion in a loop gives %v", err)
	}
	if out, err := render(fmt.Sprintf(`{{ define "f" }}x{{ end }}{{ range %d }}{{ template "f" }}{{ end }}`, 2*maxDepth), Facts{}); len(out) != 2*maxDepth {
		t.Errorf("calls one after another give %d bytes and %v", len(out), err)
	}
}
