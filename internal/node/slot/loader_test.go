package slot

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/secureboot"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/efivar"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func systemdBoot(version string) loader {
	return append(fakeos.PE(rke2.AMD64), "#### LoaderInfo: systemd-boot "+version+" ####"...)
}

var oldLoader, newLoader = systemdBoot("252.39-1~deb12u2"), systemdBoot("257.13-1~deb13u1")

// firmware starts a guest's loader as UEFI does.
type firmware struct {
	*guest
	variables efivar.Store
	boots     int
	// fails is a loader that does not start on this firmware.
	fails loader
}

// withFirmware gives g the old loader on its ESP and the new one in its root.
func withFirmware(g *guest) *firmware {
	f := &firmware{guest: g, variables: efivar.Store(g.dir)}
	must(g.t, os.MkdirAll(filepath.Dir(f.variables.File("BootNext")), 0o755))
	must(g.t, g.esp().Replace(uki.LoaderPath(rke2.AMD64), oldLoader, func() error { return nil }))
	g.write(bootspec.LoaderFile, string(newLoader))
	// Only the partition table of this drive is read.
	drive := ocitest.Must(os.Create(g.dir + "/dev/disk"))
	defer drive.Close()
	ocitest.Must(ocitest.Must(gpt.New(drive, gpt.Options{})).Finish(g.running.Config.Root, slotSize, nil))
	return f
}

func newFirmware(t *testing.T) *firmware {
	p := newPublisher(t)
	return withFirmware(p.flash(t, p.build("1.34.3")))
}

func (f *firmware) contents() *fat.Contents {
	return ocitest.Must(fat.Survey(f.open(bootspec.ESP), espSize))
}

func (f *firmware) installed() loader {
	return ocitest.Must(f.contents().ReadFile(uki.LoaderPath(rke2.AMD64)))
}

// restart returns the loader that then boots the node.
func (f *firmware) restart() loader {
	f.t.Helper()
	paths := []string{uki.LoaderPath(rke2.AMD64)}
	if next := ocitest.Must(f.variables.Get("BootNext")); next != nil {
		must(f.t, os.Remove(f.variables.File("BootNext")))
		option := f.variables.Text(fmt.Sprintf("Boot%04X", binary.LittleEndian.Uint16(next)))
		paths = slices.Insert(paths, 0, strings.ReplaceAll(regexp.MustCompile(`\\bundler\\.*\.efi`).FindString(option), `\`, "/"))
	}
	f.boots++
	for _, path := range paths {
		if program, err := f.contents().ReadFile(path); err == nil && !bytes.Equal(program, f.fails) {
			must(f.t, f.variables.Set("LoaderImageIdentifier", []byte(strings.ReplaceAll(path, "/", `\`))))
			f.write("/proc/sys/kernel/random/boot_id", fmt.Sprint("boot ", f.boots))
			return program
		}
	}
	f.t.Fatalf("the firmware can start none of %s", paths)
	return nil
}

func (f *firmware) update() error { return UpdateLoader(f.t.Context(), f.Options) }

// wantAtRest checks which loader is installed, and that no candidate has left anything behind.
func (f *firmware) wantAtRest(want loader) {
	f.t.Helper()
	files := strings.Join(ocitest.Must(f.contents().List("/bundler")), " ")
	variables := ocitest.Must(filepath.Glob(f.variables.File("Boot*")))
	if got := f.installed(); !bytes.Equal(got, want) || strings.Contains(files, "loader") || variables != nil || f.read(candidateFile) != "" {
		f.t.Fatalf("the loader is %q, beside the files %s and the variables %s", got.version(), files, variables)
	}
}

// allowOnly turns Secure Boot on, with the hashes of these programs in db.
func (f *firmware) allowOnly(programs ...loader) {
	const listOfHashes = "\x26\x16\xc4\xc1\x4c\x50\x92\x40\xac\xa9\x41\xf9\x36\x93\x43\x28" + "\x4c\x00\x00\x00\x00\x00\x00\x00\x30\x00\x00\x00"
	db := "\x07\x00\x00\x00"
	for _, program := range programs {
		db += listOfHashes + strings.Repeat("\x00", 16) + ocitest.Must(secureboot.Identify(program)).Code
	}
	f.enforceSecureBoot()
	f.write("/sys/firmware/efi/efivars/db-d719b2cb-3d3a-4596-a3bc-dad00e67656f", db)
}

func TestALoaderIsInstalledOnlyOnceItHasBootedTheMachine(t *testing.T) {
	t.Parallel()
	f := newFirmware(t)
	for range candidateTries + 1 {
		must(t, f.update())
	}
	if !bytes.Equal(f.installed(), oldLoader) || !bytes.Equal(f.restart(), newLoader) {
		t.Fatal("the new loader should be tried, and not yet installed")
	}
	must(t, f.update())
	f.wantAtRest(newLoader)

	f.write(bootspec.LoaderFile, string(oldLoader))
	f.restart()
	f.before(func(step string) error { return errors.New("a rollback should not " + step) })
	must(t, f.update())
	f.wantAtRest(newLoader)
}

func TestARootOnTrialLeavesTheLoaderAlone(t *testing.T) {
	t.Parallel()
	f := newFirmware(t)
	f.upgrade(f.build("1.34.4"))
	must(t, f.start())
	must(t, f.update())
	f.wantAtRest(oldLoader)
	must(t, f.trial())
	must(t, f.update())
	if !bytes.Equal(f.restart(), newLoader) {
		t.Error("the good root's loader is not tried")
	}
}

func TestALoaderThatDoesNotStartIsGivenUpUntilItIsBootedByHand(t *testing.T) {
	t.Parallel()
	f := newFirmware(t)
	f.fails = newLoader
	for range candidateTries {
		must(t, f.update())
		f.restart()
	}
	name := strings.ReplaceAll(newLoader.candidatePath(), "/", `\`)
	if err := f.update(); err == nil || !strings.Contains(err.Error(), "has not started this machine in 2 tries") || !strings.Contains(err.Error(), name) {
		t.Error(err)
	}
	if f.fails = nil; !bytes.Equal(f.restart(), oldLoader) {
		t.Fatal("it is tried again")
	}
	must(t, f.variables.Set("LoaderImageIdentifier", []byte(strings.ToUpper(name))))
	must(t, f.update())
	f.wantAtRest(newLoader)
}

func TestACandidateProvesNoOtherLoader(t *testing.T) {
	t.Parallel()
	f, newest := newFirmware(t), systemdBoot("258")
	must(t, f.update())
	f.restart()
	f.write(bootspec.LoaderFile, string(newest))
	for range 2 {
		must(t, f.update())
		if got := f.installed(); !bytes.Equal(got, newLoader) {
			t.Fatalf("the loader is %s", got.version())
		}
	}
	f.restart()
	must(t, f.esp().Replace(newest.candidatePath(), systemdBoot("259"), func() error { return nil }))
	must(t, f.update())
	if got := f.installed(); !bytes.Equal(got, newLoader) {
		t.Fatalf("a changed candidate has installed %s", got.version())
	}
	f.restart()
	must(t, f.update())
	f.wantAtRest(newest)
}

func TestSomebodyElsesBootNextIsKept(t *testing.T) {
	t.Parallel()
	f := newFirmware(t)
	must(t, f.variables.Set("BootNext", []byte{7, 0}))
	must(t, f.update())
	if next := ocitest.Must(f.variables.Get("BootNext")); next[0] != 7 {
		t.Errorf("it is %v", next)
	}
}

func TestSecureBootDecidesWhichLoaderMayBeInstalled(t *testing.T) {
	t.Parallel()
	f := newFirmware(t)
	refused := func() {
		t.Helper()
		f.allowOnly(oldLoader)
		if err := f.update(); err == nil || !strings.Contains(err.Error(), "Secure Boot would reject systemd-boot 257") || !bytes.Equal(f.installed(), oldLoader) {
			t.Fatal(err)
		}
	}
	refused()
	f.wantAtRest(oldLoader)

	f.allowOnly(oldLoader, newLoader)
	must(t, f.update())
	f.restart()
	refused()

	f.allowOnly(newLoader)
	must(t, f.update())
	f.wantAtRest(newLoader)

	// The installed loader is revoked, so even an older one takes its place at once.
	f.write(bootspec.LoaderFile, string(oldLoader))
	f.allowOnly(oldLoader)
	must(t, f.update())
	f.wantAtRest(oldLoader)
}

func TestAPowerCutAtAnyWriteLeavesAWholeLoader(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up a node for each write")
	}
	t.Parallel()
	fsck, _ := exec.LookPath("fsck.vfat")
	for cutAt, cut := 1, true; cut; cutAt++ {
		f, steps := newFirmware(t), 0
		cut = false
		f.before(func(string) error {
			steps++
			if steps >= cutAt {
				return errors.New("the power is cut")
			}
			return nil
		})
		for range 4 {
			if err := f.update(); err != nil && cut {
				t.Fatalf("after a cut at step %d: %v", cutAt, err)
			} else if err != nil {
				cut = true
				f.before(nil)
			}
			if got := f.installed(); !bytes.Equal(got, oldLoader) && !bytes.Equal(got, newLoader) {
				t.Fatalf("a cut at step %d leaves neither loader", cutAt)
			}
			if fsck != "" {
				checkRepaired(t, fsck, f)
			}
			f.restart()
		}
		if !cut && steps >= cutAt {
			t.Fatalf("the cut at step %d went unnoticed", cutAt)
		}
		f.before(nil)
		must(t, f.update())
		f.wantAtRest(newLoader)
	}
}

// checkRepaired has fsck.vfat repair a copy of the ESP. It may find lost clusters, but must leave the loader as it is.
func checkRepaired(t *testing.T, fsck string, f *firmware) {
	t.Helper()
	if exec.CommandContext(t.Context(), fsck, "-n", f.dir+devices[bootspec.ESP]).Run() == nil {
		return
	}
	f.write("/copy", f.read(devices[bootspec.ESP]))
	said, _ := exec.CommandContext(t.Context(), fsck, "-a", f.dir+"/copy").CombinedOutput() // it exits with 1 after a repair
	repaired, err := fat.Survey(strings.NewReader(f.read("/copy")), espSize)
	must(t, err)
	if bytes.Contains(said, []byte("/EFI")) || !bytes.Equal(ocitest.Must(repaired.ReadFile(uki.LoaderPath(rke2.AMD64))), f.installed()) {
		t.Fatalf("fsck.vfat says:\n%s", said)
	}
}

func newSecureBootKey(t *testing.T, name string) func(loader) loader {
	key, template := ocitest.Must(rsa.GenerateKey(rand.Reader, 2048)), &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	file := filepath.Join(t.TempDir(), "key.pem")
	must(t, os.WriteFile(file, slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: ocitest.Must(x509.MarshalPKCS8PrivateKey(key))}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ocitest.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}),
	), 0o600))
	signer := ocitest.Must(secureboot.Load(file, file, nil))
	return func(l loader) loader { return ocitest.Must(signer.Sign(l)) }
}

func TestWhichLoaderIsChosen(t *testing.T) {
	t.Parallel()
	first, second := newSecureBootKey(t, "first"), newSecureBootKey(t, "second")
	for name, c := range map[string]struct {
		installed, own loader
		want           loaderChoice
	}{
		"the same":                 {oldLoader, oldLoader, keepLoader},
		"newer":                    {first(oldLoader), first(newLoader), tryLoader},
		"a later revision":         {systemdBoot("252.9-1"), systemdBoot("252.10-1"), tryLoader},
		"older":                    {first(newLoader), first(oldLoader), keepLoader},
		"older and unsigned":       {first(newLoader), oldLoader, keepLoader},
		"older, with another key":  {second(newLoader), first(oldLoader), tryLoader},
		"signed for the first":     {oldLoader, first(oldLoader), installLoader},
		"signed with another key":  {first(oldLoader), second(oldLoader), installLoader},
		"in place of another kind": {fakeos.PE(rke2.AMD64), newLoader, keepLoader},
		"in place of none":         {nil, oldLoader, installLoader},
		"that is no program":       {oldLoader, loader("text"), keepLoader},
	} {
		if got := chooseLoader(c.installed, c.own, false); got != c.want {
			t.Errorf("%s: %d", name, got)
		}
	}
}

// badSector is a drive that cannot read the byte at one offset.
type badSector struct {
	unsynced
	at int64
}

func (d badSector) ReadAt(p []byte, offset int64) (int, error) {
	if offset <= d.at && d.at < offset+int64(len(p)) {
		return 0, syscall.EIO
	}
	return d.unsynced.ReadAt(p, offset)
}

func TestALoaderThatTheDriveCannotReadIsReplaced(t *testing.T) {
	t.Parallel()
	f, name := newFirmware(t), uki.LoaderPath(rke2.AMD64)
	drive := unsynced{f.open(bootspec.ESP)}
	esp := ocitest.Must(fat.Edit(badSector{drive, ocitest.Must(fat.Open(drive, name)).Extents[0].Offset}, espSize))
	if stored, err := readLoader(esp.Contents, name); err != nil || chooseLoader(stored, oldLoader, false) != installLoader {
		t.Fatalf("the loader is kept: %v", err)
	}
	must(t, ocitest.Must(openMachine(t.Context(), f.Options)).putLoader(esp, name, oldLoader))
	if stored, err := esp.ReadFile(name); err != nil || !bytes.Equal(stored, oldLoader) {
		t.Errorf("the loader is not whole: %v", err)
	}
}
