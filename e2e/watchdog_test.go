//go:build e2e && longboot

package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var (
	// quickBoot leaves out the slowest parts of an emulated boot.
	quickBoot    = []string{"apparmor=0", "systemd.mask=bundler-ssh-keys.service", "systemd.mask=sshd-keygen.service", "systemd.mask=ssh.service"}
	withWatchdog = []string{"-device", "i6300esb", "-action", "watchdog=reset"}
)

// hang stops the guest's kernel in such a way that only a watchdog can end the guest, and waits for that.
func hang(g *guest) {
	g.t.Helper()
	check(g.t, json.NewEncoder(g.shell).Encode("sync; echo 0 >/proc/sys/kernel/panic; echo c >/proc/sysrq-trigger"))
	g.await("end Kernel panic")
	g.awaitOff()
}

func TestLongTheWatchdogResetsAHungNodeAndNoOther(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.kernelArgs = append(w.kernelArgs, quickBoot...)
	w.run(w.diskArgs("cluster: {nodes: [{name: s1, bootstrap: true, address: 192.0.2.10/24}]}\nos: {watchdog: 60s}\n", "raw", "out")...)
	m := machine{name: "s1", disk: w.flash(w.built("out", ".raw"), "s1.raw", "--node", "s1"), nics: []nic{{mac: serverMAC}}, extra: withWatchdog}

	t.Log("systemd takes the watchdog over, and feeds it for longer than its timeout on a busy node")
	g := m.powerOn(t)
	checkNode(g, rke2.Server)
	g.sh("for i in $(seq 16); do timeout 70 sh -c 'while :; do :; done' & done; wait")
	g.expect("journalctl -b -o cat", `armed the hardware watchdog \(i6300ESB timer\), .* 60 seconds$`)
	g.expect("cd /sys/class/watchdog; grep . */state */timeout", "^watchdog0/state:active$", "^watchdog0/timeout:60$", "^watchdog1/state:inactive$")
	g.expect("systemctl show -p RuntimeWatchdogUSec,RebootWatchdogUSec", "^RuntimeWatchdogUSec=1min$", "^RebootWatchdogUSec=10min$")
	g.expect("cd /proc/sys/kernel; grep . panic_on_oops softlockup_panic hardlockup_panic watchdog_thresh",
		"^panic_on_oops:1$", "^softlockup_panic:1$", "^hardlockup_panic:1$", "^watchdog_thresh:30$")

	t.Log("it resets a hung kernel, and the node comes back, even as a machine that has no watchdog")
	hang(g)
	m.extra = []string{"-machine", "pc"}
	g = m.powerOn(t)
	checkNode(g, rke2.Server)
	g.expect("journalctl -b -o cat", "found no hardware watchdog")
	g.shutDown()
}

func TestLongInitFeedsTheWatchdogDuringARepair(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	const slow = `files: [{path: /usr/sbin/e2fsck, content: "#!/bin/sh\n/bin/sleep 45; /bin/cat /dev/watchdog0; echo the check is over\n"}]`
	w.run(w.diskArgs("os: {watchdog: 30s}\n"+slow, "raw", "out")...)
	disk := w.flash(w.built("out", ".raw"), "edge.raw")
	_, data := partitionOf(t, disk, bootspec.Data)
	run(t, "debugfs", "-w", "-R", "set_super_value state 3", fmt.Sprintf("%s?offset=%d", disk, data.Offset))
	// The device is busy only while /init has it open, and so armed.
	machine{name: "edge", disk: disk, extra: withWatchdog}.powerOn(t).await(`watchdog0: Device or resource busy\nthe check is over`)
}
