//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestOtherProgramsAcceptEachPartOfABuiltDisk(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.useWholeBase(debian12)
	w.run(w.diskArgs("", "raw,qcow2", "out")...)
	raw, qcow2 := w.built("out", ".raw"), w.built("out", ".qcow2")
	if info, err := os.Stat(raw); err != nil || info.Sys().(*syscall.Stat_t).Uid == 0 {
		t.Fatalf("root built the disk: %v", err)
	}

	checkGPT(t, raw)
	checkAtRest(t, raw)
	run(t, "qemu-img", "check", qcow2)
	run(t, "qemu-img", "compare", "-f", "raw", "-F", "qcow2", raw, qcow2)
	w.run("verify", raw, "--key", "edge.pub")
	// Both are signed alike, and cosign reads all of a sparse file.
	output(t, cosignCommand(t, "", "verify-blob", "--key", w.path("edge.pub"), "--insecure-ignore-tlog", "--bundle", qcow2+diskfile.Suffix, qcow2))

	// The hash to meet is the one that the firmware would hand to the kernel.
	image := run(t, "mtype", "-i", cutOut(t, raw, bootspec.ESP), "::/EFI/Linux/*.efi")
	root, err := bootspec.ParseRoot(regexp.MustCompile(`[ -~]*guest-shell\.service[ -~]*`).FindString(image))
	check(t, err)
	slot := cutOut(t, raw, bootspec.RootA)
	run(t, "veritysetup", "verify", "--no-superblock", "--salt=-", fmt.Sprint("--data-blocks=", root.Blocks), fmt.Sprint("--hash-offset=", root.TreeOffset()),
		slot, slot, strings.TrimPrefix(string(root.Hash), "sha256:"))

	run(t, "unsquashfs", "-no-xattrs", "-excludes", "-d", w.path("root"), slot, "dev")
	run(t, "cmp", w.path("guest"), w.path("root/usr/local/bin/rke2"))
	run(t, "cmp", w.path("bundler-node"), w.path("root"+bootspec.NodeProgram))

	again := w.command(w.diskArgs("", "raw,qcow2", "again")...)
	again.Env = append(again.Env, "HOME="+w.path("elsewhere"), "GOMAXPROCS=3", "TZ=Asia/Tokyo")
	output(t, again)
	run(t, "qemu-img", "compare", "-f", "raw", "-F", "raw", raw, w.built("again", ".raw"))
	run(t, "cmp", qcow2, w.built("again", ".qcow2"))
}
