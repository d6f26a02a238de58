//go:build e2e && longboot

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// awaitUpkeep waits until a node has verified its slots, and repaired what it can.
const awaitUpkeep = "while systemctl is-active -q bundler-trial; do sleep 2; done"

// spoilRootA changes one bit of the first block in slot A, which every boot reads.
func spoilRootA(t *testing.T, disk string) {
	t.Helper()
	file, part := partitionOf(t, disk, bootspec.RootA)
	timestamp := make([]byte, 1)
	ocitest.Must(file.ReadAt(timestamp, part.Offset+8))
	timestamp[0] ^= 1
	ocitest.Must(file.WriteAt(timestamp, part.Offset+8))
}

// espOf names a raw disk's ESP for mtools.
func espOf(t *testing.T, disk string) string {
	_, part := partitionOf(t, disk, bootspec.ESP)
	return fmt.Sprintf("%s@@%d", disk, part.Offset)
}

func wantEntries(t *testing.T, disk string, want ...string) {
	t.Helper()
	listed := strings.ReplaceAll(run(t, "mdir", "-b", "-i", espOf(t, disk), "::"+uki.EntryDir), "::"+uki.EntryDir+"/", "")
	if got := slices.Sorted(strings.FieldsSeq(listed)); !slices.Equal(got, want) {
		t.Errorf("the ESP has the entries %q, not %q", got, want)
	}
}

func TestLongADamagedRootEndsInARunningNode(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	buildVersion(w, 1, "", "")
	buildVersion(w, 2, "", "")
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.run("export", "v2/update", "--since", "v1/update", "-o", "stick/v2.tar")
	m := machine{name: "edge", disk: w.flash(w.built("v1", ".qcow2"), "edge.raw"), nics: []nic{{mac: serverMAC}}, extra: stickDrive(w)}
	boot := func(version int64, in bootspec.Partition) (*guest, slot.Status) {
		t.Helper()
		g := m.powerOn(t)
		checkNode(g, rke2.Server)
		g.sh(mountStick + "; " + awaitUpkeep)
		status := diskStatus(g)
		t.Log(g.sh("bundler-node status; journalctl -b -o short-monotonic -u bundler-trial"))
		if status.Running.OSVersion != version || status.Running.Slot != in || status.State != slot.Good {
			t.Fatalf("the node should run version %d from %s", version, in)
		}
		return g, status
	}
	restartsAfter := func(pattern string) {
		t.Helper()
		g := m.powerOn(t)
		g.await(pattern)
		g.awaitOff()
	}
	const kept = "cat " + marks + "; guest etcd"

	t.Log("a new disk has its root twice, and one copy gets a changed block")
	g, _ := boot(1, bootspec.RootA)
	g.expect("bundler-node status; systemctl show -p NextElapseUSecMonotonic bundler-trial.timer", "^copy +of the running root, in bundler-root-b$", "Monotonic=1w")
	if strings.Contains(g.console(), "Copying this root") {
		t.Error("flash has not written slot B")
	}
	g.sh("guest etcd state; echo state | tee " + marks)
	g.shutDown()
	wantEntries(t, m.disk, "bundler-0.efi", "bundler-1+3-1000.efi")
	spoilRootA(t, m.disk)
	restartsAfter(`verity.*data block 0 is corrupted`)
	g, _ = boot(1, bootspec.RootB)
	g.await("so its copy in bundler-root-b is started")
	g.expect(kept, `\A(state\n){4}state\z`)
	g.expect("bundler-node status --check", "^repaired +the root in bundler-root-a is damaged")

	t.Log("the running slot is repaired beneath dm-verity")
	g.sh("printf rot | dd of=/dev/vda3 bs=1 seek=8 conv=fsync; systemctl start bundler-trial; " + awaitUpkeep)
	g.expect("bundler-node status --check; cmp -n 4096 /dev/vda2 /dev/vda3", "^repaired +the root in bundler-root-b is damaged")

	t.Log("an upgrade takes the idle slot, which is now A")
	reboot(g, "bundler-node upgrade --reboot "+stick+"/v2.tar")
	g, _ = boot(2, bootspec.RootA)
	g.shutDown()
	wantEntries(t, m.disk, "bundler-0.efi", "bundler-1.efi", "bundler-2+3-1000.efi")

	t.Log("its kernel image is damaged, so the loader starts the previous root, which repairs the image and goes back")
	entry := "::" + uki.EntryDir + "/bundler-2+3-1000.efi"
	run(t, "mcopy", "-i", espOf(t, m.disk), entry, w.path("image.efi"))
	w.write("rotten.efi", "??"+string(ocitest.Must(os.ReadFile(w.path("image.efi")))[2:]))
	run(t, "mcopy", "-o", "-i", espOf(t, m.disk), w.path("rotten.efi"), entry)
	g = m.powerOn(t)
	g.await("is sound; rebooting into that")
	if g.awaitOff(); strings.Contains(g.console(), "rke2 stand-in") {
		t.Error("the previous root has started RKE2")
	}
	g, _ = boot(2, bootspec.RootA)
	g.expect("bundler-node status --check", "^repaired +the kernel image", "^previous .*os.version 1")
	g.shutDown()

	t.Log("the upgraded root gets a changed block, and the node falls back")
	spoilRootA(t, m.disk)
	restartsAfter(`verity.*data block 0 is corrupted`)
	restartsAfter("so the next boot starts the one in bundler-root-b")
	g, status := boot(1, bootspec.RootB)
	wantFallback(t, status, 2, "the root in bundler-root-a is damaged")
	g.expect(kept, `\A(state\n){4}state\z`)
	g.expect("bundler-node status", "^copy +of the running root, in bundler-root-a$", "^remedy +install that root's update again")
	g.expect("bundler-node upgrade "+stick+"/v2.tar", "^next boot .*os.version 2, in bundler-root-a$")
	g.shutDown()
	checkAtRest(t, m.disk)
}
