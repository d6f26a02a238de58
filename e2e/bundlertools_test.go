//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

const (
	rke2Tag = "v1.34.3+rke2r1"
	// profileHead ends inside the rke2 section, so that a test can continue it.
	profileHead = "apiVersion: bundler/v1\nname: edge\nrke2:\n  version: " + rke2Tag + "\n"
)

var programDir string

func TestMain(m *testing.M) {
	var err error
	if programDir, err = os.MkdirTemp("", "bundler"); err != nil {
		panic(err)
	}
	m.Run()
	if err := os.RemoveAll(programDir); err != nil {
		panic(err)
	}
}

var buildBundler = sync.OnceValues(func() (string, error) {
	program := filepath.Join(programDir, "bundler")
	cmd := exec.Command("go", "build", "-trimpath", "-o", program, "../cmd/bundler")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if said, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, said)
	}
	return program, nil
})

// workspace is a directory in which the built bundler runs, with a key pair
// (edge.key and edge.pub) and a stand-in upstream that has released rke2Tag.
type workspace struct {
	t            testing.TB
	dir, program string
	upstream     *upstream.Server
}

func newWorkspace(t testing.TB) *workspace {
	t.Helper()
	program, err := buildBundler()
	if err != nil {
		t.Fatal(err)
	}
	w := &workspace{t, t.TempDir(), program, upstream.Start(t)}
	if err := w.upstream.Release(upstream.Release{Tag: rke2Tag, Payload: 256 << 10}); err != nil {
		t.Fatal(err)
	}
	w.run("keygen", "--output-key-prefix", "edge")
	return w
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) write(name, text string) {
	w.t.Helper()
	if err := os.WriteFile(w.path(name), []byte(text), 0o644); err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), w.program, args...)
	cmd.Dir = w.dir
	cmd.Env = []string{"HOME=" + w.path("home"), "COSIGN_PASSWORD=secret"}
	return cmd
}

func (w *workspace) run(args ...string) string {
	w.t.Helper()
	return output(w.t, w.command(args...))
}

// refuses runs a command that must fail verification and say each of reasons.
func (w *workspace) refuses(args []string, reasons ...string) {
	w.t.Helper()
	w.exits(3, args, reasons...)
}

// rejects runs a command that must end for bad input and say each of reasons.
func (w *workspace) rejects(args []string, reasons ...string) {
	w.t.Helper()
	w.exits(2, args, reasons...)
}

func (w *workspace) exits(status int, args []string, reasons ...string) {
	w.t.Helper()
	said, err := w.command(args...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != status {
		w.t.Fatalf("bundler %s: %v, want exit status %d\n%s", args, err, status, said)
	}
	for _, reason := range reasons {
		if !strings.Contains(string(said), reason) {
			w.t.Errorf("bundler %s does not say %q:\n%s", args, reason, said)
		}
	}
}

// buildArgs saves a profile, and returns the arguments that build it into out/oci.
func (w *workspace) buildArgs(profile string) []string {
	w.t.Helper()
	w.write("edge.yaml", profile)
	return []string{"build", "edge.yaml", "-o", "out", "--key", "edge.key", "--mirror", w.upstream.Mirror()}
}

// extracted builds and verifies a profile, and returns the directory of the node's tree.
func (w *workspace) extracted(profile string) string {
	w.t.Helper()
	w.run(w.buildArgs(profile)...)
	w.run("verify", "out/oci", "--key", "edge.pub")
	w.run("extract", "out/oci", "node")
	return w.path("node")
}

func (w *workspace) digest(bundle string) string {
	w.t.Helper()
	var described struct{ Digest string }
	if err := json.Unmarshal([]byte(w.run("inspect", bundle, "--json")), &described); err != nil || described.Digest == "" {
		w.t.Fatalf("inspect gives no digest for %s: %v", bundle, err)
	}
	return described.Digest
}
