//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// snakeoil is the key that OVMF's test variables trust. Debian publishes it, with its password.
const snakeoil = "/usr/share/ovmf/PkKek-1-snakeoil"

// buildForSecureBoot signs with snakeoil as Debian ships it, and returns the raw disk.
func (w *diskWorkspace) buildForSecureBoot(profile, out string, env ...string) string {
	w.t.Helper()
	w.runForSecureBoot(w.diskArgs(profile, "raw", out), env...)
	return w.built(out, ".raw")
}

// runForSecureBoot runs a build that signs with the key that the guests' firmware trusts.
func (w *diskWorkspace) runForSecureBoot(args []string, env ...string) {
	w.t.Helper()
	if _, err := os.Stat(snakeoil + ".key"); err != nil {
		lacking(w.t, err.Error())
	}
	build := w.command(append(args, "--secure-boot-key", snakeoil+".key", "--secure-boot-cert", snakeoil+".pem")...)
	build.Env = append(append(build.Env, env...), "BUNDLER_SECURE_BOOT_PASSWORD=snakeoil")
	output(w.t, build)
}

func TestSbverifyAcceptsTheLoaderAndTheKernelImage(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	esp := cutOut(t, w.buildForSecureBoot("", "out"), bootspec.ESP)
	run(t, "openssl", "req", "-new", "-x509", "-newkey", "rsa:2048", "-subj", "/CN=other", "-nodes", "-keyout", w.path("other.key"), "-out", w.path("other.crt"))
	for name, path := range map[string]string{"loader.efi": "/EFI/BOOT/BOOTX64.EFI", "kernel.efi": uki.EntryPath(1, 0)} {
		run(t, "mcopy", "-i", esp, "::"+path, w.path(name))
		run(t, "sbverify", "--cert", snakeoil+".pem", w.path(name))
		if exec.CommandContext(t.Context(), "sbverify", "--cert", w.path("other.crt"), w.path(name)).Run() == nil {
			t.Errorf("sbverify accepts %s with any certificate", name)
		}
	}

	u := ocitest.Must(ocitest.Must(artifact.OpenLayout(t.Context(), w.path("out/update"), "")).Update())
	carried := ocitest.Must(ocitest.Must(u.Platform(t.Context(), rke2.AMD64)).ReadImage(t.Context()))
	if !bytes.Equal(carried, ocitest.Must(os.ReadFile(w.path("kernel.efi")))) {
		t.Error("the update's kernel image is not the disk's")
	}
}
