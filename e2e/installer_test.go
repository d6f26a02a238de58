//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// xorriso fails on the least complaint about the image.
func xorriso(t *testing.T, image string, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), need(t, "xorriso"), append([]string{"-abort_on", "WARNING", "-return_with", "WARNING", "32", "-osirrox", "on", "-indev", image}, args...)...)
}

func expectIn(t testing.TB, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Errorf("no match of %q in:\n%s", pattern, text)
		}
	}
}

func TestOtherProgramsTakeAnISOApart(t *testing.T) {
	w := newDiskWorkspace(t, rke2.AMD64)
	w.run(w.diskArgs("", "raw,iso", "out")...)
	image := w.built("out", ".iso")
	expectIn(t, output(t, xorriso(t, image, "-pvd_info", "-report_el_torito", "plain", "-report_system_area", "plain")),
		`^Volume Id +: BUNDLER_INSTALLER$`, `^El Torito boot img : +1 +UEFI +y +none .* 512$`, `^El Torito img path : +1 +/EFI.IMG$`,
		`^MBR partition +: +1 +0x80 +0xef +2048 `, `^MBR partition path : +1 +/EFI.IMG$`)
	expectIn(t, run(t, "blkid", "-p", image), `LABEL="BUNDLER_INSTALLER"`, `TYPE="iso9660"`, `PTTYPE="dos"`)
	output(t, xorriso(t, image, "-extract", "/", w.path("files")))
	run(t, "fsck.vfat", "-n", w.path("files/EFI.IMG"))
	expectIn(t, run(t, "mdir", "-/", "-b", "-i", w.path("files/EFI.IMG")), `/EFI/BOOT/BOOTX64.EFI$`, `/bundler/node.json$`)
	run(t, "qemu-img", "compare", "-f", "qcow2", "-F", "raw", w.path("files/DISK.QCOW2"), w.built("out", ".raw"))
}

func TestXorrisoReadsAFileOfMoreThan4GiB(t *testing.T) {
	file := ocitest.Must(os.Create(filepath.Join(t.TempDir(), "large.iso")))
	defer file.Close()
	large := gpt.Range{Offset: 2 << 20, Size: 4<<30 + 100<<20 + 5}
	volume := iso.Volume{
		Label: "LARGE", Boot: iso.File{Name: "EFI.IMG", Range: gpt.Range{Offset: iso.HeadSize, Size: 1 << 20}},
		Others: []iso.File{{Name: "DISK.QCOW2", Range: large}},
	}
	// These take the directory past one block.
	for i := range int64(60) {
		volume.Others = append(volume.Others, iso.File{Name: fmt.Sprintf("A%d.TXT", i), Range: gpt.Range{Offset: 5<<30 + i*2048, Size: i}})
	}
	// The second lies across the end of the first extent.
	marks := []int64{0, 4<<30 - 2050, large.Size - 16}
	for _, at := range marks {
		ocitest.Must(file.WriteAt(fmt.Appendf(nil, "%16d", at), large.Offset+at))
	}
	ocitest.Must(iso.Write(file, volume))
	listing := output(t, xorriso(t, file.Name(), "-lsl", "/"))
	expectIn(t, listing, fmt.Sprintf(" %d .*'DISK.QCOW2'$", large.Size), ` 59 .*'A59.TXT'$`)
	if files := strings.Count(listing, "\n-"); files != 62 {
		t.Errorf("it lists %d files", files)
	}

	cmd := xorriso(t, file.Name(), "-concat", "overwrite", "-", "/DISK.QCOW2")
	content := ocitest.Must(cmd.StdoutPipe())
	check(t, cmd.Start())
	var read int64
	for _, at := range marks {
		mark := make([]byte, 16)
		ocitest.Must(io.CopyN(io.Discard, content, at-read))
		if read = at + int64(ocitest.Must(io.ReadFull(content, mark))); string(mark) != fmt.Sprintf("%16d", at) {
			t.Errorf("byte %d starts %q", at, mark)
		}
	}
	if rest := ocitest.Must(io.Copy(io.Discard, content)); rest != 0 {
		t.Errorf("%d bytes follow the end", rest)
	}
	check(t, cmd.Wait())
}
