//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// onEachBase runs test with the tar of each real base for amd64, and its files.
func onEachBase(t *testing.T, test func(t *testing.T, tar string, root *fstree.Node)) {
	for _, variable := range []testBase{debian12, debian13} {
		t.Run(string(variable), func(t *testing.T) {
			tar := variable.path(t)
			test(t, tar, ocitest.Must(osbase.Open(t.Context(), osbase.Source{Tar: ocitest.Must(osbase.OpenTar(tar))}, rke2.AMD64, baseSpool(t))).Root)
		})
	}
}

func TestTheInitrdStartsWithAllOfTheBasesMicrocode(t *testing.T) {
	onEachBase(t, func(t *testing.T, tar string, root *fstree.Node) {
		dir := t.TempDir()
		run(t, "tar", "-xf", tar, "-C", dir, "--strip-components=4", "./usr/lib/firmware/intel-ucode", "./usr/lib/firmware/amd-ucode")
		initrd := ocitest.Must(ocitest.Must(kernel.Find(root, rke2.AMD64, kernel.Wants{})).Initrd(nil))
		check(t, os.WriteFile(dir+"/initrd", initrd, 0o600))
		t.Logf("the microcode takes %d bytes", kernel.MicrocodeLength(bytes.NewReader(initrd)))

		// With -tr, iucode_tool searches any file for updates, which it checks.
		listed := func(args ...string) []string {
			return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`sig 0x.*rev 0x\w+`).FindAllString(run(t, "iucode_tool", append(args, "-l")...), -1))))
		}
		want := listed(dir + "/intel-ucode")
		if got := listed("-tr", dir+"/initrd"); len(want) < 100 || !slices.Equal(got, want) {
			t.Errorf("the initrd has updates for %d processors, and the base for %d", len(got), len(want))
		}
		cpio := exec.CommandContext(t.Context(), need(t, "cpio"), "-i", "-F", "initrd")
		cpio.Dir = dir
		output(t, cpio)
		if got := listed("-tb", dir+"/kernel/x86/microcode/GenuineIntel.bin"); !slices.Equal(got, want) {
			t.Errorf("GenuineIntel.bin has updates for %d processors, and the base for %d", len(got), len(want))
		}
		run(t, "bash", "-e", "-o", "pipefail", "-c", `cd "$1"; export LC_ALL=C; cat amd-ucode/*.bin | cmp - kernel/x86/microcode/AuthenticAMD.bin`, "bash", dir)
	})
}

func TestTheBasesHaveTheFirmwareOfCommonNetworkCards(t *testing.T) {
	onEachBase(t, func(t *testing.T, _ string, root *fstree.Node) {
		drivers := strings.Fields("bnx2 bnx2x cxgb4 ice qed r8152 r8169 tg3")
		check(t, root.Stat("/usr/lib/modules").Walk(func(name string, _ *fstree.Node) error {
			driver, _, isModule := strings.Cut(path.Base(name), ".ko")
			if !isModule || !slices.Contains(drivers, driver) {
				return nil
			}
			drivers = slices.DeleteFunc(drivers, func(other string) bool { return other == driver })
			module := filepath.Join(t.TempDir(), path.Base(name))
			check(t, os.WriteFile(module, ocitest.Must(root.ReadFile(path.Join("/usr/lib/modules", name))), 0o600))
			files := strings.Fields(run(t, "modinfo", "-F", "firmware", module))
			if missing := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return root.Stat("/lib/firmware/" + file).IsFile() }); len(files) == 0 || len(missing) > 0 {
				t.Errorf("%s names %d files, of which the base lacks %q", driver, len(files), missing)
			}
			return nil
		}))
		if len(drivers) > 0 {
			t.Errorf("the base has no driver %q", drivers)
		}
	})
}
