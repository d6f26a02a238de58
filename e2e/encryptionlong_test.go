//go:build e2e && longboot

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const privateText = "a-line-that-only-this-node-may-read"

// buildEncrypted builds the directory vN.
func buildEncrypted(w *diskWorkspace, n int, policyKey, rke2Settings, osSettings string) {
	w.t.Helper()
	w.run(encryptedArgs(w, n, policyKey, rke2Settings, osSettings)...)
}

func encryptedArgs(w *diskWorkspace, n int, policyKey, rke2Settings, osSettings string) []string {
	w.t.Helper()
	profile := fmt.Sprintf(`rke2: {%s}
cluster: {nodes: [{name: s1, bootstrap: true, mac: %q, address: 192.0.2.10/24, gateway: 192.0.2.1}]}
os: {encrypt: tpm, version: %d, %s}
`, rke2Settings, serverMAC, n, osSettings)
	return append(w.diskArgs(profile, "qcow2", fmt.Sprint("v", n)), "--tpm-policy-key", policyKey)
}

// bootEncrypted checks that m unlocks with nobody at the console, and runs version n.
func bootEncrypted(t *testing.T, m machine, chip string, n int64) *guest {
	t.Helper()
	g := m.withTPM(t, chip).powerOn(t)
	g.await("this node cannot start|type the recovery key|systemd")
	if strings.Contains(g.console(), "this node cannot start") || strings.Contains(g.console(), "type the recovery key") {
		t.Fatal("the node did not unlock by itself")
	}
	checkEncrypted(g, n)
	return g
}

func checkEncrypted(g *guest, n int64) {
	g.t.Helper()
	checkNode(g, rke2.Server)
	g.sh("bundler-node health --wait 9m")
	g.expect("cat /sys/dev/block/$(mountpoint -d /var)/dm/uuid", "^CRYPT-LUKS2-[0-9a-f]{32}-bundler-data$")
	if status := diskStatus(g); status.Running.OSVersion != n || status.Encryption == nil {
		g.t.Fatalf("the node should be encrypted and run version %d, and says:\n%s", n, g.sh("bundler-node status"))
	}
}

// scanPartition returns the digest of a partition, and which of the texts it holds.
func scanPartition(t *testing.T, disk string, name bootspec.Partition, texts ...string) (_ store.Digest, found []string) {
	t.Helper()
	const piece, overlap = 1 << 20, 256
	file, partition := partitionOf(t, disk, name)
	var hasher store.Hasher
	data, zeros := make([]byte, piece+overlap), make([]byte, piece+overlap)
	for offset := int64(0); offset < partition.Size; offset += piece {
		n, err := partition.Reader(file).ReadAt(data, offset)
		if err != io.EOF {
			check(t, err)
		}
		if bytes.Equal(data[:n], zeros[:n]) {
			continue
		}
		fmt.Fprint(&hasher, offset)
		ocitest.Must(hasher.Write(data[:n]))
		for _, text := range texts {
			if bytes.Contains(data[:n], []byte(text)) {
				found = append(found, text)
			}
		}
	}
	return hasher.Blob().Digest, found
}

func TestLongAnEncryptedDiskOpensOnlyWithItsTPMOrTheRecoveryKey(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	buildEncrypted(w, 1, newPolicyKey(t, w.dir, 1), "", "")
	w.write("token", joinToken)
	w.write("recovery.key", recoveryKey+"\n")
	m := machine{name: "edge", nics: []nic{{mac: serverMAC}}}
	m.disk = w.flash(w.built("v1", ".qcow2"), "edge.raw", "--token-file", "token", "--recovery-key-file", "recovery.key")
	if !espHolds(t, m.disk, joinToken) || !espHolds(t, m.disk, "argon2id") || espHolds(t, m.disk, recoveryKey) {
		t.Error("the ESP should hold the token and a derived key, and not the recovery key")
	}
	disk, data := partitionOf(t, m.disk, bootspec.Data)
	unused := func() bool { return ocitest.Must(gpt.IsUnusedData(data.Reader(disk))) }
	own, other := t.TempDir(), t.TempDir()

	t.Log("a machine with no TPM stores nothing")
	g := m.powerOn(t)
	g.await("this node cannot start: .*nothing is stored on it, because this machine has no TPM")
	g.cutPower()
	if !unused() {
		t.Fatal("the data partition was used")
	}

	t.Log("the power fails while the encrypted filesystem is written")
	g = m.withTPM(t, own).powerOn(t)
	g.await("encrypting the data partition|this node cannot start")
	for block, deadline := make([]byte, 512), time.Now().Add(patience); bytes.Equal(block, make([]byte, 512)); time.Sleep(5 * time.Millisecond) {
		if strings.Contains(g.console(), "cannot start") || time.Now().After(deadline) {
			t.Fatal("nothing was written")
		}
		ocitest.Must(disk.ReadAt(block, data.Offset+luks.DataOffset))
	}
	g.cutPower()
	if !unused() {
		t.Fatal("the power was not cut before the header was written")
	}

	t.Log("the power fails again, once the header is there")
	g = m.withTPM(t, own).powerOn(t)
	g.await("encrypting the data partition")
	for deadline := time.Now().Add(patience); unused() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	g.cutPower()

	t.Log("the next boot finishes the work")
	g = bootEncrypted(t, m, own, 1)
	if strings.Contains(g.console(), "encrypting the data partition") {
		t.Error("a whole encrypted partition was formatted again")
	}
	g.expect("echo "+privateText+" >/var/private; cat "+rke2.TokenFile+"; bundler-node status", joinToken, "^encryption +TPM, with the policy key", "^recovery key +set$")
	g.shutDown()
	checkGPT(t, m.disk)
	before, found := scanPartition(t, m.disk, bootspec.Data, joinToken, privateText)
	if found != nil || espHolds(t, m.disk, joinToken) || espHolds(t, m.disk, "argon2id") {
		t.Errorf("the drive gives a secret away: %q on the data partition, or one on the ESP", found)
	}

	t.Log("cryptsetup opens the partition with the recovery key")
	volume := cutOut(t, m.disk, bootspec.Data)
	if !cryptsetupOpens(t, volume, w.path("recovery.key"), false) || !cryptsetupOpens(t, volume, w.path("recovery.key"), true) {
		t.Fatal("cryptsetup refuses the recovery key")
	}
	plain := decrypt(t, volume, volumeKey(t, volume, w.path("recovery.key")))
	run(t, "e2fsck", "-fn", plain)
	if said := run(t, "debugfs", "-R", "cat /writable/var/private", plain); !strings.Contains(said, privateText) {
		t.Errorf("the decrypted filesystem has %q", said)
	}

	t.Log("another TPM does not open it, and with nobody at the console the node restarts")
	entries := func() []string {
		return slices.Sorted(strings.FieldsSeq(run(t, "mdir", "-b", "-i", cutOut(t, m.disk, bootspec.ESP), "::/EFI/Linux")))
	}
	counted := entries()
	g = m.withTPM(t, other).powerOn(t)
	g.await("the key is sealed to another TPM")
	g.await("the recovery key was not given")
	g.awaitOff()
	if after, _ := scanPartition(t, m.disk, bootspec.Data); after != before {
		t.Error("a boot that did not unlock changed the data partition")
	}
	if after := entries(); !slices.Equal(after, counted) {
		t.Errorf("the root was blamed for the TPM: the entries were\n%s\nand are\n%s", counted, after)
	}

	t.Log("a person types the recovery key, and replaces it")
	g = m.withTPM(t, other).powerOn(t)
	g.await("type the recovery key")
	g.typeLine("a guess")
	g.await("that is not the recovery key")
	g.typeLine(recoveryKey)
	checkEncrypted(g, 1)
	if strings.Contains(g.console(), recoveryKey) {
		t.Error("the console showed the recovery key")
	}
	w.write("second.key", "another recovery key, typed by hand\n")
	g.expect("echo 'another recovery key, typed by hand' | bundler-node recovery-key -", "^recovery key +opens /dev/vda4$")
	g.shutDown()
	volume = cutOut(t, m.disk, bootspec.Data)
	if cryptsetupOpens(t, volume, w.path("recovery.key"), false) || !cryptsetupOpens(t, volume, w.path("second.key"), false) {
		t.Error("the recovery key was not replaced")
	}

	t.Log("the new TPM now opens it alone")
	bootEncrypted(t, m, other, 1).expect("cat /var/private", privateText)
}

func TestLongAnEncryptedDiskUpgradesFallsBackAndChangesItsPolicyKey(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	first, second := newPolicyKey(t, w.dir, 1), newPolicyKey(t, w.dir, 2)
	buildEncrypted(w, 1, first, "", "rootSize: 1GiB")
	buildEncrypted(w, 2, second, "config: {kubelet-arg: [never-ready]}", "healthTimeout: 60s")
	w.useBase(debian13, isUnusedByGuests)
	w.kernelArgs = append(w.kernelArgs, noChrony)
	buildEncrypted(w, 3, first, "", "")
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.run("export", "v2/update", "--since", "v1/update", "-o", "stick/v2.tar")
	w.run("export", "v3/update", "-o", "stick/v3.tar")
	run(t, "mke2fs", "-q", "-t", "ext4", "-L", "stick", "-d", w.path("stick"), w.path("stick.img"), "1G")
	w.write("token", joinToken)
	m := machine{name: "edge", nics: []nic{{mac: serverMAC}}, disk: w.flash(w.built("v1", ".qcow2"), "edge.raw", "--token-file", "token", "--spare")}
	m.extra = []string{"-drive", "if=none,id=stick,format=raw,readonly=on,file=" + w.path("stick.img"), "-device", "virtio-blk-pci,drive=stick"}
	chip := t.TempDir()
	wantKeys := func(g *guest, n int) {
		t.Helper()
		if keys := diskStatus(g).Encryption.PolicyKeys; len(keys) != n {
			t.Errorf("the node trusts the policy keys %q, and should trust %d", keys, n)
		}
	}

	t.Log("version 1 has no recovery key, and takes version 2 only with its new policy key")
	g := bootEncrypted(t, m, chip, 1)
	g.await("this node has no recovery key")
	g.expect("echo "+privateText+" >/var/private; bundler-node status; cat "+bootspec.NotesDir+"/*", "^recovery key +this node has no recovery key", "^this node has no recovery key")
	g.expect("echo "+recoveryKey+" | bundler-node recovery-key - && bundler-node status && test ! -e "+bootspec.NotesDir+"/recovery-key", "^recovery key +set$")
	g.expect(mountStick+"; ! bundler-node upgrade "+stick+"/v2.tar", "pass --new-policy-key", "the node is unchanged")
	wantKeys(g, 1)
	reboot(g, "bundler-node upgrade --new-policy-key --reboot "+stick+"/v2.tar")

	t.Log("version 2 unlocks, and fails its trial")
	g = m.withTPM(t, chip).powerOn(t)
	g.await("this node cannot start|; falling back")
	if strings.Contains(g.console(), "cannot start") {
		t.Fatal("version 2 did not unlock")
	}
	g.awaitOff()

	t.Log("version 1 still unlocks, and takes version 3, whose base has a later stub")
	g = bootEncrypted(t, m, chip, 1)
	wantFallback(t, diskStatus(g), 2, "was not healthy")
	wantKeys(g, 2)
	reboot(g, mountStick+"; bundler-node upgrade --reboot "+stick+"/v3.tar")
	g = bootEncrypted(t, m, chip, 3)
	g.expect("cat /var/private /sys/firmware/efi/efivars/StubInfo-* | tr -d '\\0'", privateText, "systemd-stub 257")
	wantKeys(g, 1)
	g.expect("bundler-node rollback --dry-run", "os.version 1")
	g.shutDown()
}
