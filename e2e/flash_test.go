//go:build e2e

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/sign"
)

func TestCosignAndBundlerAcceptEachOthersDiskSignatures(t *testing.T) {
	w, first, second, theirs := newWorkspace(t), ourSigningKey(t, ""), ourSigningKey(t, ""), cosignsSigningKey(t, "")
	image := w.path("edge.raw")
	flashtest.Write(t, image, flashtest.Options{})
	digests := ocitest.Must(diskfile.Hash(t.Context(), image, nil))
	files, err := diskfile.Sign(t.Context(), image, digests, []*sign.Signer{first.signer, second.signer})
	if err != nil {
		t.Fatal(err)
	}
	verifyBlob := func(key signingKey, signature, blob string) *exec.Cmd {
		return cosignCommand(t, "", "verify-blob", "--key", key.public, "--insecure-ignore-tlog", "--bundle", signature, blob)
	}
	output(t, verifyBlob(first, files[0], image))
	output(t, verifyBlob(second, files[1], string(digests.Whole)))
	if verifyBlob(first, files[0], files[1]).Run() == nil {
		t.Error("cosign accepts the signature for another file")
	}

	cosignOffline(t, "sign-blob", theirs.private, "", "--bundle", files[0], image)
	w.run("verify", image, "--key", theirs.public)
	w.refuses([]string{"verify", image, "--key", first.public}, "only by other keys")
}

// ownLoopDevice attaches a new sparse file. It skips where that is not allowed, as in most containers.
func ownLoopDevice(t *testing.T, size int64, flags ...string) (device, backing string) {
	t.Helper()
	backing = filepath.Join(t.TempDir(), "backing")
	if err := errors.Join(os.WriteFile(backing, nil, 0o600), os.Truncate(backing, size)); err != nil {
		t.Fatal(err)
	}
	said, err := exec.CommandContext(t.Context(), "losetup", append(flags, "--find", "--show", "--partscan", backing)...).Output()
	if err != nil {
		t.Skipf("no loop device can be made here: %v", err)
	}
	device = strings.TrimSpace(string(said))
	t.Cleanup(func() {
		if said, err := exec.Command("losetup", "--detach", device).CombinedOutput(); err != nil {
			t.Errorf("detaching %s: %v: %s", device, err, said)
		}
	})
	return device, backing
}

func kernelLists(partition string) bool {
	_, err := os.Stat(filepath.Join("/sys/class/block", filepath.Base(partition)))
	return err == nil
}

func TestFlashOntoALoopDevice(t *testing.T) {
	device, backing := ownLoopDevice(t, 1<<30, "--sector-size", "4096")
	w, key := newWorkspace(t), ourSigningKey(t, "secret")
	flashtest.Write(t, w.path("edge.raw"), flashtest.Options{SectorSize: 4096})
	w.run("sign", "edge.raw", "--key", key.private)
	onto := func(target string, flags ...string) []string {
		return append([]string{"flash", "edge.raw", target, "--key", key.public}, flags...)
	}

	w.rejects(onto(device), "loop device over "+backing, "1.0 GiB", "pass --yes")
	w.rejects(onto(backing, "--yes"), "losetup -d "+device)
	holder := ocitest.Must(os.OpenFile(device, os.O_RDONLY|os.O_EXCL, 0))
	w.rejects(onto(device, "--yes"), "is in use")
	if err := errors.Join(holder.Close(), os.Symlink(device, w.path("pci-0000:00:1f.2-ata-1"))); err != nil {
		t.Fatal(err)
	}
	w.run(onto("pci-0000:00:1f.2-ata-1", "--yes", "--node", "s1")...)
	if table := run(t, "sgdisk", "--print", device); !strings.Contains(table, string(bootspec.Data)) {
		t.Errorf("sgdisk shows:\n%s", table)
	}
	t.Run("the kernel reads the new table", func(t *testing.T) {
		control, _ := ownLoopDevice(t, 64<<20)
		run(t, "sgdisk", "--new=1", control)
		if !kernelLists(control + "p1") {
			t.Skip("this kernel does not read sgdisk's GPT either")
		}
		if !kernelLists(device + "p4") {
			t.Errorf("the kernel lists no %sp4", device)
		}
	})
	if _, err := os.Stat(device + "p1"); err == nil { // a container's /dev gets no new nodes
		w.rejects(onto(device+"p1", "--yes"), "name the whole disk, "+device)
		run(t, "fsck.vfat", "-n", device+"p1")
	}

	for reason, c := range map[string]struct {
		size int64
		flag string
	}{"os.sectorSize: 512": {1 << 30, "--sector-size=512"}, "too small": {64 << 20, "--sector-size=4096"}, "read-only": {1 << 30, "--read-only"}} {
		other, _ := ownLoopDevice(t, c.size, c.flag)
		w.rejects(onto(other, "--yes"), reason)
	}
}

func TestFlashReadsBackPastThePageCache(t *testing.T) {
	device, backing := ownLoopDevice(t, 1<<30)
	path := filepath.Join(t.TempDir(), "edge.raw")
	table, _ := flashtest.Write(t, path, flashtest.Options{})
	source, medium := ocitest.Must(os.Open(path)), ocitest.Must(os.OpenFile(backing, os.O_WRONLY, 0))
	defer source.Close()
	defer medium.Close()
	target := ocitest.Must(flash.Open(device))
	defer target.Close()
	_, err := target.Flash(t.Context(), ocitest.Must(flash.ReadImage(source, table.Size)), func(stage flash.Stage, _, _ int64) {
		if stage == flash.ReadingBack {
			ocitest.Must(medium.WriteAt([]byte("rot"), table.Partitions[bootspec.Data].Offset))
		}
	})
	if !errors.Is(err, failure.Verification) {
		t.Errorf("a change behind the cache: %v", err)
	}
}
