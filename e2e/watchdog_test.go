//go:build e2e && longboot

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var (
	// quickBoot leaves out the slowest parts of an emulated boot.
	quickBoot    = []string{"apparmor=0", "systemd.mask=bundler-ssh-keys.service", "systemd.mask=sshd-keygen.service", "systemd.mask=ssh.service"}
	withWatchdog = []string{"-device", "i6300esb", "-action", "watchdog=reset"}
	// asEPYC makes the kernel look for microcode, which it does not do in a virtual machine.
	asEPYC = []string{"-cpu", "qemu64,vendor=AuthenticAMD,family=23,model=1,stepping=2,hypervisor=off"}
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
	const logMicrocode = `'dyndbg="file amd.c +p"'`
	w.kernelArgs = append(append(w.kernelArgs, quickBoot...), logMicrocode)
	w.run(w.diskArgs("cluster: {nodes: [{name: s1, bootstrap: true, address: 192.0.2.10/24}]}\nos: {watchdog: 60s}\n", "raw", "out")...)
	m := machine{name: "s1", disk: w.flash(w.built("out", ".raw"), "s1.raw", "--node", "s1"), nics: []nic{{mac: serverMAC}}, extra: append(asEPYC, withWatchdog...)}

	t.Log("systemd takes the watchdog over, and feeds it for longer than its timeout on a busy node")
	g := m.powerOn(t)
	checkNode(g, rke2.Server)
	g.sh("for i in $(seq 16); do timeout 70 sh -c 'while :; do :; done' & done; wait")
	g.expect("journalctl -b -o cat", `armed the hardware watchdog \(i6300ESB timer\), .* 60 seconds$`)
	g.expect("cd /sys/class/watchdog; grep . */state */timeout", "^watchdog0/state:active$", "^watchdog0/timeout:60$", "^watchdog1/state:inactive$")
	g.expect("systemctl show -p RuntimeWatchdogUSec,RebootWatchdogUSec", "^RuntimeWatchdogUSec=1min$", "^RebootWatchdogUSec=10min$")
	g.expect("cd /proc/sys/kernel; grep . panic_on_oops softlockup_panic hardlockup_panic watchdog_thresh",
		"^panic_on_oops:1$", "^softlockup_panic:1$", "^hardlockup_panic:1$", "^watchdog_thresh:30$")
	// QEMU's processor takes no update. The kernel says this of each one that it keeps from the start of the initrd.
	g.expect("dmesg | grep -i microcode", "Added patch_id: 0x0800")

	t.Log("it resets a hung kernel, and the node comes back, even as a machine that has no watchdog")
	hang(g)
	m.extra = []string{"-machine", "pc"}
	g = m.powerOn(t)
	checkNode(g, rke2.Server)
	g.expect("journalctl -b -o cat", "found no hardware watchdog")
	root := ocitest.Must(bootspec.ParseRoot(g.sh("cat /proc/cmdline")))
	g.shutDown()

	t.Log("/init feeds it while it waits longer than the timeout for a root")
	for _, name := range []bootspec.Partition{bootspec.RootA, bootspec.RootB} {
		disk, slot := partitionOf(t, m.disk, name)
		ocitest.Must(disk.WriteAt(make([]byte, bootspec.BlockSize), slot.Offset+root.TreeOffset()))
	}
	m.extra = withWatchdog
	m.powerOn(t).await("this node cannot start")
}
