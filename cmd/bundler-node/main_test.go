package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheNodeProgramLinksNothingThatBuildsBundles(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "/internal/node\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, heavy := range []string{"helm.sh/", "k8s.io/", "/internal/profile", "/internal/resolve", "/internal/standin"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("it links %s", heavy)
		}
	}
}
