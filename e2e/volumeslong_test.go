//go:build e2e && longboot

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	longhornDir    = "/var/lib/longhorn"
	etcdVolumeDir  = layout.DataDir + "/server/db"
	longhornVolume = "{path: " + longhornDir + ", disk: {serial: LH*}}"
	etcdVolume     = "{path: " + etcdVolumeDir + ", disk: {serial: ETCD}}"
)

// smallDrive makes a blank drive of 1 GiB.
func (w *diskWorkspace) smallDrive(name string) string {
	w.t.Helper()
	w.write(name, "")
	check(w.t, os.Truncate(w.path(name), 1<<30))
	return w.path(name)
}

// serialAt is a script that prints the serial number of the virtio drive that holds dir.
func serialAt(dir string) string {
	return "cat /sys/dev/block/$(mountpoint -d " + dir + ")/serial; echo"
}

// checkLinks shows that each kind of link to one of bundler's partitions leads to the booted drive, /dev/vda.
func checkLinks(g *guest) {
	g.t.Helper()
	g.expect(`udevadm settle; cd /dev/disk; ls /dev/vd*4; for link in by-label/BUNDLER-ESP by-partlabel/bundler-* \
		by-partuuid/$(blkid -p -o value -s PART_ENTRY_UUID /dev/vda4) by-uuid/$(blkid -p -o value -s UUID /dev/vda1) by-uuid/$(blkid -p -o value -s UUID /dev/vda4)
		do readlink $link; done`, `\A/dev/vda4\n/dev/vd.4(\n\.\./\.\./vda\d){8}\z`)
}

// checkVolumeAtRest shows that a volume was unmounted and needs no repair, and that it holds a file with privateText.
func checkVolumeAtRest(t *testing.T, filesystem string) {
	t.Helper()
	if said := run(t, "dumpe2fs", "-h", filesystem); strings.Contains(said, "needs_recovery") {
		t.Errorf("%s was left mounted:\n%s", filesystem, said)
	}
	run(t, "e2fsck", "-fn", filesystem)
	expectIn(t, run(t, "debugfs", "-R", "cat /data/replica", filesystem), privateText)
}

func TestLongVolumesAreMadeFoundAgainAndWaitedFor(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	buildVersion(w, 1, "", "volumes: ["+longhornVolume+"]")
	buildVersion(w, 2, "", "volumes: ["+longhornVolume+", "+etcdVolume+"]")
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.run("export", "v2/update", "--since", "v1/update", "-o", "stick/v2.tar")
	w.write("token", joinToken)
	bare := machine{name: "edge", disk: w.flash(w.built("v1", ".qcow2"), "edge.raw", "--token-file", "token"), nics: []nic{{mac: serverMAC}}}
	twin := w.flash(w.built("v1", ".qcow2"), "twin.raw")
	longhorn, etcd, used := w.smallDrive("longhorn.raw"), w.smallDrive("etcd.raw"), w.smallDrive("used.raw")
	run(t, "mke2fs", "-q", "-t", "ext4", used)
	untouched := watch(t, twin, used)
	const virtio = "virtio-blk-pci,serial="

	t.Log("the blank drive is formatted, and not the twin that fits the rule too")
	m := bare.withDrive(longhorn, virtio+"LH1").withDrive(twin, virtio+"LH-TWIN")
	m.extra = append(m.extra, stickDrive(w)...)
	m.extra = append(m.extra, "-device", "virtio-scsi-pci,id=scsi", "-drive", "if=none,id=late,cache=unsafe,format=raw,file="+etcd)
	g := m.powerOn(t)
	checkNode(g, rke2.Server)
	g.expect(serialAt(longhornDir)+"; ls -A "+longhornDir+"; df --output=size -BM "+longhornDir, `\ALH1\n\S+\n +9\d\dM\z`)
	checkLinks(g)
	g.expect("readlink /dev/disk/by-label/bundler-data; bundler-node status", `^\.\./\.\./vda4$`, "^volume +"+longhornDir+" is on /dev/vdb$")
	g.sh("bundler-node health --wait 9m; echo " + privateText + " >" + longhornDir + "/replica; echo old self >" + etcdVolumeDir + "/etcd/mark; " + mountStick)

	t.Log("an update that adds a volume is refused until there is a drive for it")
	g.expect("! bundler-node upgrade "+stick+"/v2.tar", "could not mount the volume at "+etcdVolumeDir+": no drive")
	g.tell("device_add scsi-hd,bus=scsi.0,drive=late,serial=ETCD")
	g.sh("until test -b /dev/sda; do sleep 1; done")
	reboot(g, "bundler-node upgrade --reboot "+stick+"/v2.tar")

	t.Log("etcd's data moves to its volume, and the other is found under another name, on a drive that has grown")
	check(t, os.Truncate(longhorn, 3<<30))
	g = bare.withDrive(etcd, virtio+"ETCD").withDrive(longhorn, virtio+"RENAMED").powerOn(t)
	checkNode(g, rke2.Server)
	g.expect(serialAt(etcdVolumeDir)+"; cat "+etcdVolumeDir+"/etcd/mark; ls -A /run/bundler/data/writable/var"+strings.TrimPrefix(etcdVolumeDir, "/var"), `\AETCD\nold self\z`)
	g.expect(serialAt(longhornDir)+"; cat "+longhornDir+"/replica; df --output=size -BG "+longhornDir, "^RENAMED$", privateText, " 3G$")
	g.expect("bundler-node health --wait 9m; bundler-node volumes list", longhornDir+" is on /dev/vdc$")
	g.shutDown()
	checkVolumeAtRest(t, longhorn)
	checkAtRest(t, bare.disk)

	t.Log("with a drive of other data in its place, the node boots to a login, and RKE2 waits")
	m = bare.withDrive(etcd, virtio+"ETCD").withDrive(used, virtio+"LH2")
	m.extra = append(m.extra, "-device", "virtio-scsi-pci,id=scsi", "-drive", "if=none,id=late,cache=unsafe,format=raw,file="+longhorn)
	g = m.powerOn(t)
	held := "the volume at " + longhornDir + " is not mounted: /dev/vdc holds data"
	g.await("RKE2 is not started, since " + held + "(?s:.*)login: ")
	g.expect("! systemctl is-active rke2-server; ! touch "+longhornDir+"/new; ip -br address; bundler-node status; ! bundler-node status --check",
		"^inactive$", "Read-only file system", "192.0.2.10/24", "^volume +"+longhornDir+" is not mounted: /dev/vdc holds data", held)
	g.tell("device_add scsi-hd,bus=scsi.0,drive=late")
	g.expect("until test -b /dev/sda; do sleep 1; done; bundler-node first-boot && bundler-node health --wait 9m && cat "+longhornDir+"/replica", privateText)
	untouched()

	t.Log("a reset keeps Longhorn's data, and not etcd's")
	reboot(g, "bundler-node reset --yes")
	g = bare.withDrive(longhorn, virtio+"RENAMED").withDrive(etcd, virtio+"ETCD").powerOn(t)
	g.await("login: ")
	g.expect("cat "+longhornDir+"/replica; "+serialAt(etcdVolumeDir)+"; ! cat "+etcdVolumeDir+"/etcd/mark", privateText, "^ETCD$", "No such file")
}

func TestLongAnEncryptedVolumeOpensWithTheNodeAndWithItsRecoveryKey(t *testing.T) {
	w := newDiskWorkspaceOn(t, rke2.AMD64, debian13)
	w.runForSecureBoot(encryptedArgs(w, 1, newPolicyKey(t, w.dir, 1), "", "volumes: ["+longhornVolume+"]"))
	w.write("token", joinToken)
	w.write("recovery.key", recoveryKey+"\n")
	longhorn, chip := w.smallDrive("longhorn.raw"), t.TempDir()
	m := machine{name: "edge", nics: []nic{{mac: serverMAC}}, secureBoot: true}.withDrive(longhorn, "virtio-blk-pci,serial=LH1")
	m.disk = w.flash(w.built("v1", ".qcow2"), "edge.raw", "--token-file", "token", "--recovery-key-file", "recovery.key")
	isEncrypted := fmt.Sprintf("grep -x 'CRYPT-LUKS2-.*-%s' /sys/dev/block/$(mountpoint -d %s)/dm/uuid", bootspec.VolumeLabel(longhornDir), longhornDir)

	g := bootEncrypted(t, m, chip, 1)
	g.expect(isEncrypted+" && echo "+privateText+" | tee /var/private >"+longhornDir+"/replica && dmesg", "Secure boot enabled")
	g.shutDown()
	if found := run(t, "sh", "-c", `grep -c "$0" "$1" || true`, privateText, longhorn); strings.TrimSpace(found) != "0" {
		t.Error("the volume holds the file in the clear")
	}
	checkVolumeAtRest(t, decrypt(t, longhorn, volumeKey(t, longhorn, w.path("recovery.key"))))

	g = bootEncrypted(t, m.withDrive(w.flash(w.built("v1", ".qcow2"), "twin.raw", "--spare"), "virtio-blk-pci"), chip, 1)
	g.expect(isEncrypted+" && cat "+longhornDir+"/replica", privateText)
	checkLinks(g)

	t.Log("after a reset, the TPM still opens the node, and the node its volume")
	reboot(g, "bundler-node reset --yes")
	g = m.withTPM(t, chip).powerOn(t)
	g.await("login: ")
	g.expect(isEncrypted+" && cat "+longhornDir+"/replica && test ! -e /var/private && bundler-node status", privateText, "^recovery key +set$")
}
