//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// startContainerd runs one that keeps everything in a directory of the test, and returns ctr for it.
func startContainerd(t *testing.T) (ctr func(args ...string) string) {
	t.Helper()
	ctr, _ = startContainerdAt(t)
	return ctr
}

// startContainerdAt also returns its socket.
func startContainerdAt(t *testing.T) (ctr func(args ...string) string, socket string) {
	t.Helper()
	if os.Geteuid() != 0 {
		lacking(t, "containerd needs root")
	}
	dir := t.TempDir()
	socket, config := filepath.Join(dir, "sock"), filepath.Join(dir, "config.toml")
	text := fmt.Sprintf(`version = 2
root = "%[1]s/root"
state = "%[1]s/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
[grpc]
address = %[2]q
`, dir, socket)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), need(t, "containerd"), "--config", config)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	var said []byte
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if said, _ = os.ReadFile(log.Name()); strings.Contains(string(said), "successfully booted") {
			return func(args ...string) string {
				t.Helper()
				return run(t, "ctr", append([]string{"--address", socket, "--namespace", "k8s.io"}, args...)...)
			}, socket
		}
	}
	t.Fatalf("containerd did not start:\n%s", said)
	return nil, ""
}

func TestContainerdKnowsEachImageAsItsPodDoes(t *testing.T) {
	ctr, w, upstream := startContainerd(t), newWorkspace(t), images.Start(t)
	var include []string
	want := map[string]store.Digest{} // by the name that the kubelet looks up
	archived := map[string]bool{}     // each repository and digest
	for name, spec := range map[string]images.Spec{
		"oci": {Attestation: true}, "docker": {Docker: true}, "nested": {Nested: true}, "single": {Single: true},
	} {
		repo := "docker.io/library/" + name
		tagged, bare, both := upstream.Publish(repo+":v1", spec), upstream.Publish(repo+":v2", spec), upstream.Publish(repo+":v3", spec)
		include = append(include, name+":v1", repo+"@"+string(bare), repo+":v3@"+string(both))
		want[repo+":v1"], want[repo+"@"+string(bare)], want[repo+"@"+string(both)] = tagged, bare, both
		for _, digest := range []store.Digest{tagged, bare, both} {
			archived[repo+"@"+string(digest)] = true
		}
	}
	profile := profileHead + "images:\n  include:\n    - " + strings.Join(include, "\n    - ") + "\n"
	w.run(append(w.buildArgs(profile), "--registry-mirror", upstream.Mirror())...)

	// The registry refuses an index that lacks a platform, but in a bundle ours are mere layers.
	ref := startRegistry(t) + "/edge:v1"
	w.run("push", "out", ref)
	w.run("extract", ref, "node", "--key", "edge.pub")
	archives, err := filepath.Glob(w.path("node") + layout.ImagesDir + "/bundler-images.*")
	if err != nil || len(archives) != len(archived) {
		t.Fatalf("the archives are %v: %v", archives, err)
	}
	// RKE2 imports all platforms and skips those that are missing. ctr cannot skip, so it
	// is given the one platform that RKE2 then finds.
	for _, archive := range archives {
		ctr("images", "import", "--platform", "linux/amd64", "--snapshotter", "native", archive)
	}

	listed := map[string]store.Digest{}
	for line := range strings.Lines(ctr("images", "list")) {
		fields := strings.Fields(line)
		listed[fields[0]] = store.Digest(fields[2])
	}
	for name, digest := range want {
		if listed[name] != digest {
			t.Errorf("%s is listed as %q, not %s", name, listed[name], digest)
		}
		// containerd itself chooses a manifest for this machine, and looks for its blobs.
		if said := ctr("images", "check", "--snapshotter", "native", "name=="+strconv.Quote(name)); !strings.Contains(said, " complete (2/2)") {
			t.Errorf("%s is not whole:\n%s", name, said)
		}
	}
}
