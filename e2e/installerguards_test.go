//go:build e2e && longboot

package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// watch returns a check that nothing has been written to the files since.
func watch(t *testing.T, files ...string) (untouched func()) {
	long := time.Unix(1e9, 0)
	for _, file := range files {
		check(t, os.Chtimes(file, long, long))
	}
	return func() {
		t.Helper()
		for _, file := range files {
			if !ocitest.Must(os.Stat(file)).ModTime().Equal(long) {
				t.Errorf("%s was written to", file)
			}
		}
	}
}

func TestLongAStickInstallsItsNodeOnceDespiteAPowerCut(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs(`cluster: {nodes: [{name: s1, bootstrap: true, address: 192.0.2.10/24}]}
os:
  sectorSize: 4096
  install: {serial: [wanted, wanted-stick, wanted-512], removable: true, wipe: [node, data], then: poweroff}
`, "iso", "out")...)
	w.write("token", joinToken+"\n")
	stick := w.flash(w.built("out", ".iso"), "stick.raw", "--node", "s1", "--token-file", "token")
	const nvme = "nvme,logical_block_size=4096,physical_block_size=4096,serial="
	drive, other, narrow := w.newDrive("drive.raw"), w.newDrive("other.raw"), w.newDrive("narrow.raw")
	m := machine{name: "s1", disk: stick, device: "usb-storage,serial=WANTED-STICK", extra: []string{"-usb"}, nics: []nic{{mac: serverMAC}}}.
		withDrive(other, nvme+"OTHER").withDrive(drive, nvme+"WANTED").withDrive(narrow, "virtio-blk-pci,serial=WANTED-512")
	othersUntouched := watch(t, stick, other, narrow)

	g := m.powerOn(t)
	g.await(`writing /dev/nvme.n1: 50%|the installer has stopped`)
	g.cutPower()
	g.expectShown(`transport "usb".*serial "WANTED-STICK"\) is this installer's medium`,
		`serial "OTHER"\) does not match os.install.serial`, `serial "WANTED-512"\) has sectors of 512 bytes`, `writing /dev/nvme.n1: 50%`)
	file := ocitest.Must(os.Open(drive))
	defer file.Close()
	if table, err := gpt.Read(file, ocitest.Must(file.Stat()).Size()); err == nil {
		t.Fatalf("half an installation has the table %+v", table)
	}

	g = m.powerOn(t)
	g.awaitInstalled(`installed edge on /dev/nvme.n1 as s1`)
	g.expectShown(`serial "WANTED"\) fits the rule, and is empty`, `reboot: Power down`)
	g = m.powerOnNode(t)
	checkNode(g, rke2.Server)
	g.expect("uname -n; cat /etc/rancher/rke2/token", "^s1$", "^"+joinToken+"$")
	g.shutDown()

	t.Log("the firmware forgets its entries, and starts the stick again")
	check(t, os.Remove(stick+".vars"))
	nodeUntouched := watch(t, drive)
	g = m.powerOn(t)
	g.await(`is left as it is|checking|the installer has stopped`)
	g.expectShown(`holds a node of this build`, `is left as it is`)
	g.awaitOff()
	nodeUntouched()
	m.powerOnNode(t).cutPower()
	othersUntouched()
}

func TestLongAnInstallerWipesOnlyWhatItWasToldTo(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs("", "qcow2", "old")...)
	node, empty := w.flash(w.built("old", ".qcow2"), "node.raw"), w.newDrive("empty.raw")
	virtualCD := func(profile, out string) machine {
		w.run(w.diskArgs(profile, "iso", out)...)
		return machine{name: out, disk: w.built(out, ".iso"), device: "usb-storage", extra: []string{"-usb", "-set", "drive.disk.media=cdrom"}}.
			withDrive(node, "ide-hd,model=A model with a long name")
	}
	m := virtualCD("os: {version: 2, install: {wipe: data}}\nwaive: disk/wipe\n", "careful")
	untouched := watch(t, node, empty)

	g := m.withDrive(empty, "virtio-blk-pci").powerOn(t)
	g.await(`nothing was written|checking|is left as it is`)
	g.cutPower()
	g.expectShown(`the rule is ambiguous: /dev/sda and /dev/vda fit it`, `/dev/sr0 .*transport "usb".* is this installer's medium`)
	untouched()

	t.Log("with one disk, the node on it is left alone and started")
	g = m.powerOn(t)
	g.await(`is left as it is|checking|the installer has stopped`)
	g.expectShown(`holds a node of another build`, `/dev/sda is left as it is`)
	g.awaitOff()
	untouched()
	m.powerOnNode(t).cutPower()

	t.Log("a rule that allows it replaces the node")
	_, before := partitionOf(t, node, bootspec.ESP)
	m = virtualCD("os: {version: 2, install: {wipe: node, transport: sata, model: A model with a long name}}\nwaive: disk/wipe\n", "told")
	m.powerOn(t).awaitInstalled(`installed edge on /dev/sda`)
	if _, after := partitionOf(t, node, bootspec.ESP); after.GUID == before.GUID {
		t.Error("the disk still holds the old node")
	}
	m.powerOnNode(t).cutPower()
}
