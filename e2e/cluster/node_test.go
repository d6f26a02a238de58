//go:build cluster

package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/e2e/cluster/lab"
)

const dataDir = "/var/lib/rancher/rke2"

// node is a host, with helpers that fail the test.
type node struct {
	*lab.Host
	t *testing.T
}

// result runs a command, which may fail.
func (n node) result(argv ...string) lab.Result {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), 2*patience)
	defer cancel()
	result, err := n.Run(ctx, argv...)
	if err != nil {
		n.t.Fatalf("on %s, %q: %v\n%s%s", n.Name, argv, err, result.Stdout, result.Stderr)
	}
	return result
}

// try returns a command's output, trimmed. If it fails, the error holds all that it printed.
func (n node) try(argv ...string) (string, error) {
	n.t.Helper()
	result := n.result(argv...)
	if result.Code != 0 {
		return strings.TrimSpace(result.Stdout), fmt.Errorf("on %s, %q exits with %d:\n%s%s", n.Name, argv, result.Code, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout), nil
}

// run is try for a command that must succeed.
func (n node) run(argv ...string) string {
	n.t.Helper()
	output, err := n.try(argv...)
	check(n.t, err)
	return output
}

// await waits until a command succeeds, and prints want.
func (n node) await(want string, argv ...string) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("on %s, `%s` prints %q", n.Name, strings.Join(argv, " "), want), func() error {
		got, err := n.try(argv...)
		if err == nil && got != want {
			return fmt.Errorf("it prints %q", got)
		}
		return err
	})
}

// applyCommand is `bundler-node apply` with the cluster's key and token.
func applyCommand(bundle string, flags ...string) []string {
	return append([]string{"bundler-node", "apply", bundle, "--key", "/media/site.pub", "--token-file", "/media/token"}, flags...)
}

// apply runs applyCommand, which must succeed, and returns what it printed on both streams.
func (n node) apply(bundle string, flags ...string) string {
	n.t.Helper()
	return n.run(append([]string{"sh", "-c", `exec "$@" 2>&1`, "sh"}, applyCommand(bundle, flags...)...)...)
}

// awaitHealth waits until `bundler-node health` passes.
func (n node) awaitHealth() {
	n.t.Helper()
	eventually(n.t, n.Name+" is healthy", func() error {
		_, err := n.try("bundler-node", "health")
		return err
	})
}

// getCommand prints the page at url, and fails unless the answer is a success.
func getCommand(url string) []string { return []string{"curl", "-fsS", "--max-time", "2", url} }

// awaitPage waits until url, fetched from this node, gives want.
func (n node) awaitPage(url, want string) {
	n.t.Helper()
	n.await(want, getCommand(url)...)
}

// put writes a file so that nothing that watches its directory sees only a part of it.
func (n node) put(path, text string) {
	n.t.Helper()
	check(n.t, n.WriteFile(n.t.Context(), path+".part", []byte(text), 0o600))
	n.run("mv", path+".part", path)
}

// collectGarbage restarts RKE2 with a kubelet that finds the disk too full, and
// returns when that has removed every image that is neither in use nor pinned.
func (n node) collectGarbage() {
	n.t.Helper()
	const (
		dropIn = "/etc/rancher/rke2/config.yaml.d/99-collect.yaml"
		log    = dataDir + "/agent/logs/kubelet.log"
	)
	// Now and then the kubelet's first round takes every image for new and spares it. This one tells such a round from a real one.
	const canary = "canary.example.com/unpinned:1"
	n.put("/root/canary.tar", savedImage(n.t, canary, layer{"canary": nil}))
	n.run("ctr", "images", "import", "/root/canary.tar")
	eventually(n.t, "the kubelet has collected its garbage", func() error {
		n.put(dropIn, "kubelet-arg+: [image-gc-high-threshold=1, image-gc-low-threshold=0, minimum-image-ttl-duration=0s]\n")
		n.run("truncate", "-s", "0", log)
		n.run("systemctl", "try-restart", "rke2-*.service")
		n.run("rm", dropIn)
		// It cannot empty the whole disk, and says so at the end of its round.
		n.await("", "grep", "-q", "Failed to garbage collect required amount of images", log)
		if n.run("ctr", "images", "list", "-q", "name=="+canary) != "" {
			return errors.New("it has spared an image that is neither in use nor pinned")
		}
		return nil
	})
}
