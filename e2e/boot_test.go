//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	spareBytes          = 8 << 30
	joinToken           = "a-token-that-only-this-test-knows"
	addonImage          = "registry.example.com/app:v1"
	serverMAC, agentMAC = "52:54:00:00:00:0a", "52:54:00:00:00:14"
)

const addonPod = `apiVersion: v1
kind: Pod
metadata: {name: app, namespace: default}
spec:
  containers: [{name: main, image: ` + addonImage + `}]
`

func TestANodeWithNoTokenSaysSoOnItsScreenAndIsPutRight(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs("cluster: {nodes: [{name: s1, bootstrap: true, address: 192.0.2.10/24}, {name: w1, role: agent, address: 192.0.2.20/24}]}\n", "raw", "out")...)
	g := machine{
		name: "w1", disk: w.flash(w.built("out", ".raw"), "w1.raw", "--node", "w1"),
		nics: []nic{{mac: agentMAC}}, extra: []string{"-rtc", "base=2020-01-01"},
	}.powerOn(t)
	g.await(`the clock says [\d-]+, and this disk is from`)
	g.await("w1 login:")
	g.expect("until grep -q login: /dev/vcs1; do sleep 1; done; cat /dev/vcs1", "bundler: this node must join a cluster, and has no token")
	g.expect("systemctl show -p ActiveState rke2-agent; ip -o address", "^ActiveState=inactive$", ` inet 192\.0\.2\.20/24 `)
	g.sh("echo " + joinToken + " | bundler-node first-boot --token-file -")
	g.await("rke2 stand-in: default route on ")
	g.expect("wc -c </etc/issue.d/bundler.issue", "^0$")
}

// checkNode waits for RKE2, and checks what holds for every disk that was lengthened by spareBytes.
func checkNode(g *guest, role rke2.Role) {
	g.t.Helper()
	g.await(`rke2 stand-in: \w+ is ready|Failed to start|emergency mode`)
	if state, _ := g.try("timeout 300 systemctl is-system-running --wait"); state != "running" {
		g.t.Fatalf("%s is %s:\n%s", g.name, state, g.sh("systemctl --failed; systemctl list-jobs; journalctl -b -p warning; journalctl -b -u 'bundler-*' -u 'rke2-*'"))
	}
	g.expect("systemctl show -p ActiveState,NRestarts "+role.Unit(), "^ActiveState=active$", "^NRestarts=0$")
	g.await("rke2 stand-in: default route on ")
	g.expect("findmnt -no FSTYPE,OPTIONS /; cat /sys/dev/block/$(mountpoint -d /)/dm/uuid; ! touch /usr/local/bin/new", "^squashfs +ro,", "Read-only file system")
	g.expect("cat /etc/machine-id", "^[0-9a-f]{32}$")
	size, err := strconv.ParseInt(g.sh("echo $(($(stat -f -c '%b * %S' /var/lib/rancher)))"), 10, 64)
	if err != nil || size < spareBytes {
		g.t.Errorf("the data filesystem of %s has %d bytes, though the disk had %d to spare: %v", g.name, size, spareBytes, err)
	}
}

// checkPayload compares what RKE2 found at its start with the bundle's tree on the host.
func checkPayload(g *guest, tree string, patterns ...string) {
	g.t.Helper()
	for _, pattern := range patterns {
		paths := ocitest.Must(filepath.Glob(tree + pattern))
		if len(paths) == 0 {
			g.t.Errorf("the bundle has no %s", pattern)
		}
		for _, path := range paths {
			digest := store.BlobOf(ocitest.Must(os.ReadFile(path))).Digest
			line := "found " + strings.TrimPrefix(path, tree) + " " + strings.TrimPrefix(string(digest), "sha256:")
			if !strings.Contains(g.console(), line) {
				g.t.Errorf("RKE2 on %s has not said: %s", g.name, line)
			}
		}
	}
}
