//go:build e2e && longboot

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Most of its time goes to waiting for a network that never comes.
func TestLongANodeBootsFrom4KNVMeWithNoNetwork(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.kernelArgs = slices.DeleteFunc(w.kernelArgs, func(arg string) bool { return arg == noTimeService })
	w.run(w.diskArgs("os: {sectorSize: 4096}\n", "qcow2", "out")...)
	disk := w.built("out", ".qcow2")
	run(t, "qemu-img", "resize", disk, fmt.Sprint("+", spareBytes))
	g := machine{
		name: "alone", disk: disk, device: "nvme,serial=1,logical_block_size=4096,physical_block_size=4096",
		nics: []nic{{mac: serverMAC}, {mac: agentMAC, unplugged: true}},
	}.powerOn(t)
	checkNode(g, rke2.Server)
	g.expect("cat /sys/block/nvme0n1/queue/logical_block_size", "^4096$")
	g.expect("ip -brief link", " UP +"+serverMAC, agentMAC+".*NO-CARRIER")
	g.shutDown()
	run(t, "qemu-img", "check", disk)
}
