//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// The program is the guide's own, in a module that cannot import anything under internal.
func TestAProgramInAnotherModuleBuildsAndVerifies(t *testing.T) {
	const module = "github.com/bundler/bundler"
	w := newWorkspace(t)
	_, source, _ := strings.Cut(string(ocitest.Must(os.ReadFile("../docs/guides/library.md"))), "```go\n")
	source, _, _ = strings.Cut(source, "```")
	w.write("main.go", source)
	// With our own requirements and sums, the module needs nothing that is not in the module cache.
	requirements := strings.Replace(string(ocitest.Must(os.ReadFile("../go.mod"))), module, "example.com/outside", 1)
	w.write("go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, module, ocitest.Must(filepath.Abs(".."))))
	w.write("go.sum", string(ocitest.Must(os.ReadFile("../go.sum"))))
	compile := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-buildvcs=false", "-o", "outside", ".")
	compile.Dir, compile.Env = w.dir, append(os.Environ(), "CGO_ENABLED=0", "GOPROXY=off")
	output(t, compile)

	w.run(w.buildArgs(profileHead)...)
	w.write("release.key", string(ocitest.Must(os.ReadFile(w.path("edge.key")))))
	check(t, os.RemoveAll(w.path("home")))
	outside := *w
	outside.program = w.path("outside")
	said, err := outside.command(w.upstream.Mirror()).CombinedOutput()
	if want := "verified " + w.digest("out"); err != nil || !strings.Contains(string(said), want) {
		t.Fatalf("got %v, want %q in:\n%s", err, want, said)
	}
	w.run("verify", "dist/edge", "--key", "edge.pub")
}
