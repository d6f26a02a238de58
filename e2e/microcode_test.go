//go:build e2e && longboot

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// QEMU's processor takes no update, so this shows only that the kernel finds the one for it.
func TestLongTheKernelFindsItsMicrocodeInTheInitrd(t *testing.T) {
	onEachBase(t, func(t *testing.T, _ string, root *fstree.Node) {
		k := ocitest.Must(kernel.Find(root, rke2.AMD64, kernel.Wants{}))
		initrd := ocitest.Must(k.Initrd(nil))
		const found, notFound = "0", "-22"
		if got := saveMicrocode(t, k.Image, initrd); got != found {
			t.Errorf("with the microcode, the kernel's search returns %q", got)
		}
		if got := saveMicrocode(t, k.Image, initrd[kernel.MicrocodeLength(bytes.NewReader(initrd)):]); got != notFound {
			t.Errorf("without it, the search returns %q", got)
		}
	})
}

// saveMicrocode boots a kernel until it has searched the initrd for microcode, and returns the result of that step.
func saveMicrocode(t *testing.T, image, initrd []byte) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// The kernel looks for microcode only if it does not seem to run in a virtual machine.
	const epyc = "qemu64,vendor=AuthenticAMD,family=23,model=1,stepping=2,hypervisor=off"
	qemu := exec.CommandContext(ctx, need(t, emulators[rke2.AMD64].program), "-nodefaults", "-machine", "q35", "-accel", "tcg", "-cpu", epyc, "-m", "512",
		"-display", "none", "-no-reboot", "-serial", "stdio", "-kernel", "kernel", "-initrd", "initrd", "-append", "console=ttyS0 ignore_loglevel initcall_debug panic=-1")
	qemu.Dir = t.TempDir()
	check(t, os.WriteFile(qemu.Dir+"/kernel", image, 0o600))
	check(t, os.WriteFile(qemu.Dir+"/initrd", initrd, 0o600))
	console := bufio.NewScanner(ocitest.Must(qemu.StdoutPipe()))
	check(t, qemu.Start())
	defer func() { _, _ = qemu.Process.Kill(), qemu.Wait() }()
	for result := regexp.MustCompile(`initcall save_microcode_in_initrd\S* returned (\S+)`); console.Scan(); {
		if match := result.FindStringSubmatch(console.Text()); match != nil {
			return match[1]
		}
	}
	return ""
}
