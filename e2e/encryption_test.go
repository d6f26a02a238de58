//go:build e2e

package e2e

import (
	"bytes"
	"crypto/aes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/xts"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/disk/recoverykey"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/encryption"
	"github.com/bundler/bundler/internal/node/tpm"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

// startedTPM is a software TPM as /init finds it, after the stub has measured the named kernel image.
type startedTPM struct {
	*tpm.TPM
	// bus has every byte that went to the TPM or came from it.
	bus *bytes.Buffer
}

type tapped struct {
	io.ReadWriteCloser
	seen *bytes.Buffer
}

func (c tapped) Read(p []byte) (int, error) { return io.TeeReader(c.ReadWriteCloser, c.seen).Read(p) }
func (c tapped) Write(p []byte) (int, error) {
	return io.MultiWriter(c.ReadWriteCloser, c.seen).Write(p)
}

// bootTPM gives the TPM a copy of its state, so that each boot is also one after a power cut.
func bootTPM(t *testing.T, state *string, image string) startedTPM {
	t.Helper()
	next := t.TempDir()
	if *state != "" {
		check(t, os.CopyFS(next, os.DirFS(*state)))
	}
	*state = next
	bus := &bytes.Buffer{}
	chip := tpm.Over(tapped{dialTPM(t, startTPM(t, next, "--flags", "not-need-init,startup-clear", "--server")), bus})
	t.Cleanup(func() { _ = chip.Close() })
	check(t, chip.Extend([]byte(image)))
	return startedTPM{chip, bus}
}

func measured(image string) uki.PCR { return uki.PCR{}.Extend([]byte(image)) }

func policyFor(signer *pcrpolicy.Signer, image string) []byte {
	return ocitest.Must(signer.Sign([]uki.PCR{measured(image)}))
}

func policySigner(t *testing.T) *pcrpolicy.Signer {
	t.Helper()
	return ocitest.Must(pcrpolicy.Load(newPolicyKey(t, t.TempDir(), 1), nil))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, and want an error with %q", err, text)
	}
}

func TestATPMUnsealsOnlyForASignedKernelImage(t *testing.T) {
	t.Parallel()
	signer, stranger := policySigner(t), policySigner(t)
	key, secret := signer.Key(), []byte("a secret that is 32 bytes long..")
	var own, other string
	chip := bootTPM(t, &own, "first")
	sealed := ocitest.Must(chip.Seal(secret, key))
	if bytes.Contains(chip.bus.Bytes(), secret) {
		t.Error("sealing showed the secret on the bus")
	}
	// swtpm locks out after three unclean starts with an object that is subject to dictionary attack protection.
	for range 5 {
		chip = bootTPM(t, &own, "second")
		if got, err := chip.Unseal(sealed, key, policyFor(signer, "second")); err != nil || !bytes.Equal(got, secret) {
			t.Fatalf("a later kernel image got %q, %v", got, err)
		}
	}
	if bytes.Contains(chip.bus.Bytes(), secret) {
		t.Error("unsealing showed the secret on the bus")
	}

	_, err := chip.Unseal(sealed, key, policyFor(signer, "first"))
	wantError(t, err, "has not signed the kernel image")
	_, err = chip.Unseal(sealed, stranger.Key(), policyFor(stranger, "second"))
	wantError(t, err, "TPM_RC_POLICY_FAIL")
	signature := key.Signature(policyFor(signer, "second"), measured("second"))
	check(t, chip.Extend([]byte("anything")))
	_, err = chip.UnsealApproved(sealed, key, measured("second"), signature)
	wantError(t, err, "the TPM refuses the kernel image's policy")
	if _, err = bootTPM(t, &other, "first").Unseal(sealed, key, policyFor(signer, "first")); !errors.Is(err, tpm.ErrOtherTPM) {
		t.Errorf("another TPM said %v", err)
	}
}

func TestPCR11IsPredictedAsSystemdMeasureDoes(t *testing.T) {
	t.Parallel()
	const measure, stubFile = "/usr/lib/systemd/systemd-measure", "/usr/lib/systemd/boot/efi/linuxx64.efi.stub"
	stub, err := os.ReadFile(stubFile)
	if _, lacks := os.Stat(measure); err != nil || lacks != nil {
		lacking(t, "systemd-measure and systemd-boot-efi")
	}
	signer, dir := policySigner(t), t.TempDir()
	parts := uki.Parts{Stub: stub, Kernel: []byte("a kernel"), Initrd: []byte("an initrd"), Version: "6.1", Root: bootspec.Root{Blocks: 2, Hash: store.BlobOf(nil).Digest}}
	image := ocitest.Must(uki.BuildWithPolicy(parts, signer.Sign))
	check(t, os.WriteFile(dir+"/image", image, 0o600))
	args, help := []string{"calculate", "--bank=sha256", "--phase="}, run(t, measure, "--help", "--no-pager")
	for _, name := range []string{"linux", "osrel", "cmdline", "initrd", "uname", "sbat"} {
		if strings.Contains(help, "--"+name+"=") {
			run(t, "objcopy", "--dump-section", "."+name+"="+dir+"/"+name, dir+"/image", dir+"/copy")
			args = append(args, "--"+name+"="+dir+"/"+name)
		}
	}
	_, value, _ := strings.Cut(run(t, measure, args...), "11:sha256=")
	want := uki.PCR(ocitest.Must(hex.DecodeString(value[:64])))
	if got := ocitest.Must(uki.Predict(image))[0]; got != want {
		t.Errorf("the prediction is %x, and systemd-measure says %x", got, want)
	}
	if signer.Key().Signature(ocitest.Must(uki.Policy(image)), want) == nil {
		t.Error("the image's policy does not cover that value")
	}
}

// partition is a data partition in a file, as a build leaves it. Once writesLeft is 0, the power is off.
type partition struct {
	*os.File
	writesLeft, written int
}

var errPowerCut = errors.New("the power is off")

func newPartition(t *testing.T) *partition {
	t.Helper()
	file := ocitest.Must(os.Create(filepath.Join(t.TempDir(), "data")))
	t.Cleanup(func() { _ = file.Close() })
	check(t, file.Truncate(luks.DataOffset+256<<20))
	check(t, gpt.WriteEmptyData(sparseWriter{file}))
	return &partition{File: file, writesLeft: -1}
}

// sparseWriter keeps a new file small.
type sparseWriter struct{ io.WriterAt }

func (s sparseWriter) WriteAt(p []byte, offset int64) (int, error) {
	if bytes.Count(p, []byte{0}) == len(p) {
		return len(p), nil
	}
	return s.WriterAt.WriteAt(p, offset)
}

// WriteAt tears the write that the power cut interrupts: only its first sector arrives.
func (p *partition) WriteAt(data []byte, offset int64) (int, error) {
	if p.writesLeft == 0 {
		n, _ := p.File.WriteAt(data[:512], offset)
		return n, errPowerCut
	}
	p.writesLeft--
	p.written++
	return p.File.WriteAt(data, offset)
}

func (*partition) Sync() error { return nil }

// testNode is a machine whose /init is run in the test. A sector of text stands for the filesystem.
type testNode struct {
	t        *testing.T
	data     *partition
	chip     string
	noTPM    bool
	signer   *pcrpolicy.Signer
	recovery *bootspec.Recovery
	answers  []string
	trial    bool
	// unreadable is what reading the recovery key from the ESP fails with.
	unreadable error

	// These describe the last boot.
	started          startedTPM
	formatted, asked bool
	stranded         error
}

func newTestNode(t *testing.T, signer *pcrpolicy.Signer, recovery *bootspec.Recovery) *testNode {
	return &testNode{t: t, data: newPartition(t), signer: signer, recovery: recovery}
}

var filesystem = bytes.Repeat([]byte("an empty ext4..."), 32)

func (n *testNode) boot() (encryption.Keys, error) {
	n.t.Helper()
	n.formatted, n.asked, n.stranded, n.data.written, n.started = false, false, nil, 0, startedTPM{}
	if !n.noTPM {
		n.started = bootTPM(n.t, &n.chip, "image")
	}
	keys, err := encryption.Boot{
		Partition: n.data, SectorSize: 512, PolicyKey: n.signer.Key(), Policy: policyFor(n.signer, "image"), TPM: n.started.TPM, Trial: n.trial,
		Recovery: func() (*bootspec.Recovery, error) { return n.recovery, n.unreadable },
		Fill: func(keys encryption.Keys) error {
			n.formatted = true
			sector := slices.Clone(filesystem)
			ocitest.Must(xts.NewCipher(aes.NewCipher, keys.Key)).Encrypt(sector, sector, 0)
			_, err := n.data.WriteAt(sector, luks.DataOffset)
			return err
		},
		Ask: func(_ error, try func([]byte) bool) {
			n.asked = true
			_ = slices.ContainsFunc(n.answers, func(answer string) bool { return try([]byte(answer)) })
		},
		Stranded: func(cause error) { n.stranded = cause }, Warnf: n.t.Logf,
	}.Unlock()
	if !n.noTPM && ocitest.Must(n.started.Measurements()) == measured("image") {
		n.t.Error("PCR 11 was not extended")
	}
	return keys, err
}

// unlocks boots, and checks that the filesystem is readable.
func (n *testNode) unlocks() encryption.Keys {
	n.t.Helper()
	keys, err := n.boot()
	check(n.t, err)
	sector := make([]byte, len(filesystem))
	ocitest.Must(n.data.ReadAt(sector, luks.DataOffset))
	if ocitest.Must(xts.NewCipher(aes.NewCipher, keys.Key)).Decrypt(sector, sector, 0); !bytes.Equal(sector, filesystem) {
		n.t.Fatal("the key does not decrypt the filesystem")
	}
	return keys
}

// refuses boots, and checks that nothing was written.
func (n *testNode) refuses(reason string) {
	n.t.Helper()
	_, err := n.boot()
	if wantError(n.t, err, reason); err == nil {
		return
	}
	if machine := strings.Contains(err.Error(), "no TPM 2.0") || strings.Contains(err.Error(), "another TPM"); encryption.BlamesMachine(err) != machine {
		n.t.Errorf("the wrong party is blamed for: %v", err)
	}
	if n.data.written > 0 {
		n.t.Error("a boot that failed wrote to the partition")
	}
}

func savedRecovery(t *testing.T, text string) (file string, _ *bootspec.Recovery) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "recovery.key")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return file, ocitest.Must(recoverykey.Read(file, nil))
}

func TestNothingIsEncryptedWhileTheRecoveryKeyCannotBeRead(t *testing.T) {
	t.Parallel()
	_, recovery := savedRecovery(t, recoveryKey)
	n := newTestNode(t, policySigner(t), recovery)
	n.unreadable = syscall.EIO
	n.refuses("its recovery key cannot be read")
	n.unreadable = nil
	if !encryption.HasRecovery(n.unlocks().Header) {
		t.Error("the next boot left the recovery key out")
	}
	n.unreadable = syscall.EIO
	n.unlocks()
}

func TestFirstBootSurvivesAPowerCutAtEachWrite(t *testing.T) {
	t.Parallel()
	signer := policySigner(t)
	_, recovery := savedRecovery(t, recoveryKey+"\n")
	var formattedAgain []bool
	for writes := 0; ; writes++ {
		n := newTestNode(t, signer, recovery)
		n.data.writesLeft = writes
		if _, err := n.boot(); !errors.Is(err, errPowerCut) {
			check(t, err)
			break
		}
		n.data.writesLeft = -1
		keys := n.unlocks()
		formattedAgain = append(formattedAgain, n.formatted)
		if n.asked || !encryption.HasRecovery(keys.Header) || ocitest.Must(gpt.IsUnusedData(n.data)) {
			t.Errorf("after %d writes, the next boot did not finish the work", writes)
		}
		// Either copy of the header must now do alone.
		for _, copyAt := range []int64{0, 16 << 10} {
			ocitest.Must(n.data.WriteAt(make([]byte, 512), copyAt))
			if n.unlocks(); n.formatted {
				t.Fatal("a damaged copy of the header led to formatting")
			}
		}
	}
	if !slices.Contains(formattedAgain, true) || !slices.Contains(formattedAgain, false) {
		t.Errorf("the cuts did not fall on both sides of the header: %v", formattedAgain)
	}
}

func TestOnlyAnUnusedPartitionIsFormatted(t *testing.T) {
	t.Parallel()
	signer := policySigner(t)
	n := newTestNode(t, signer, nil)
	n.noTPM = true
	n.refuses("nothing is stored on it, because this machine has no TPM")
	n.noTPM = false
	n.unlocks()
	n.chip = ""
	n.refuses("this node has no recovery key")
	ocitest.Must(n.data.WriteAt(make([]byte, 32<<10), 0))
	n.refuses("neither mounted nor formatted")

	n = newTestNode(t, signer, nil)
	run(t, "tune2fs", "-C", "1", n.data.Name())
	n.refuses("neither mounted nor formatted")
}

func TestE2fsckOnTheRawPartitionByMistakeDoesNoHarm(t *testing.T) {
	t.Parallel()
	n := newTestNode(t, policySigner(t), nil)
	n.unlocks()
	if said, err := exec.Command(need(t, "e2fsck"), "-fy", n.data.Name()).CombinedOutput(); err == nil || !bytes.Contains(said, []byte("contains a crypto_LUKS")) {
		t.Errorf("e2fsck found a filesystem:\n%.600s", said)
	}
	n.unlocks()
}

func TestTheRecoveryKeyMovesANodeToAnotherTPM(t *testing.T) {
	t.Parallel()
	first, second := policySigner(t), policySigner(t)
	_, recovery := savedRecovery(t, recoveryKey+"\n")
	n := newTestNode(t, first, recovery)
	keys := n.unlocks()
	check(t, keys.Trust(n.started.TPM, second.Key()))
	check(t, keys.Header.Commit(n.data))
	own := n.chip

	n.chip, n.answers = "", []string{"a guess"}
	n.refuses("sealed to another TPM")
	n.noTPM, n.trial, n.answers = true, true, []string{"a guess", recoveryKey}
	n.refuses("would need the recovery key at every boot")
	n.trial = false
	if n.unlocks(); n.stranded == nil || n.data.written > 0 {
		t.Errorf("with no TPM, the node wrote %d times and said %v", n.data.written, n.stranded)
	}

	n.noTPM = false
	if n.unlocks(); !n.asked || n.stranded != nil {
		t.Errorf("the new TPM was not sealed to: %v", n.stranded)
	}
	n.answers = nil
	for _, n.signer = range []*pcrpolicy.Signer{first, second} {
		keys = n.unlocks()
	}
	keys.TrustOnly(second.Key())
	check(t, keys.Header.Commit(n.data))
	n.unlocks()
	n.signer = first
	n.refuses("has not signed the kernel image")
	n.signer, n.chip = second, own
	n.refuses("sealed to another TPM")
}

func TestCryptsetupOpensThePartitionAndItsVolumes(t *testing.T) {
	t.Parallel()
	saved, recovery := savedRecovery(t, "\ufeff"+recoveryKey+"\r\n")
	typed, _ := savedRecovery(t, recoveryKey+"\n")
	replacement, replaced := savedRecovery(t, "a recovery key with no newline")
	n := newTestNode(t, policySigner(t), recovery)
	keys := n.unlocks()
	drive := newPartition(t)
	volume := ocitest.Must(keys.NewVolume("volume", 4096))
	check(t, volume.Header.Commit(drive))
	for name, key := range map[string][]byte{n.data.Name(): keys.Key, drive.Name(): volume.Key} {
		if !bytes.Equal(volumeKey(t, name, saved), key) || !cryptsetupOpens(t, name, typed, true) || cryptsetupOpens(t, name, replacement, false) {
			t.Errorf("cryptsetup does not open %s with the recovery key alone", name)
		}
	}
	if said := run(t, "blkid", "-p", n.data.Name()); !strings.Contains(said, fmt.Sprintf(`UUID="%s" LABEL="bundler-data" TYPE="crypto_LUKS"`, keys.Header.UUID)) {
		t.Errorf("blkid says %s", said)
	}

	t.Log("a passphrase that cryptsetup adds works on the console, and outlasts a new recovery key")
	added, _ := savedRecovery(t, "a passphrase of the owner's own")
	run(t, "cryptsetup", "luksAddKey", "--disable-locks", "--pbkdf-memory", "32", "--pbkdf-force-iterations", "4", "--key-file", saved, n.data.Name(), added)
	n.chip, n.answers = "", []string{"a passphrase of the owner's own"}
	keys = n.unlocks()
	check(t, keys.SetRecovery(replaced))
	check(t, keys.Header.Commit(n.data))
	check(t, keys.RefreshVolume(ocitest.Must(keys.OpenVolume(drive)), drive))
	for _, name := range []string{n.data.Name(), drive.Name()} {
		if cryptsetupOpens(t, name, saved, false) || !cryptsetupOpens(t, name, replacement, false) {
			t.Errorf("%s did not get the new recovery key", name)
		}
	}
	if !cryptsetupOpens(t, n.data.Name(), added, false) {
		t.Error("the owner's passphrase was lost")
	}
	run(t, "cryptsetup", "luksRemoveKey", "--disable-locks", n.data.Name(), replacement)
	if ocitest.Must(encryption.ReadStatus(n.data)).RecoveryKey {
		t.Error("a recovery key that cryptsetup has removed is still reported")
	}
}
