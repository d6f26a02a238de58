//go:build e2e && arm64disk

package e2e

import (
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestAnARM64DiskBoots(t *testing.T) {
	w := newDiskWorkspace(t, rke2.ARM64)
	w.run(w.diskArgs("cluster: {nodes: [{name: s1, address: 192.0.2.10/24, gateway: 192.0.2.1}]}\n", "raw", "out")...)
	disk := w.flash(w.built("out", ".raw"), "s1.raw", "--node", "s1")
	g := machine{name: "s1", arch: rke2.ARM64, disk: disk, nics: []nic{{mac: serverMAC}}}.powerOn(t)
	checkNode(g, rke2.Server)
	g.expect("uname -nm", "^s1 aarch64$")
	g.shutDown()
	checkAtRest(t, disk)
}
