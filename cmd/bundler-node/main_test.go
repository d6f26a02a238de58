package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheNodeProgramLinksNothingThatBuildsBundles(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "/internal/node/generation\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, heavy := range []string{"helm.sh/", "k8s.io/", "/sigstore-go/", "/cyclonedx-go", "/internal/spec/profile", "/internal/build", "/internal/ship", "/internal/dev"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("it links %s", heavy)
		}
	}
}
