//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// diskLayout is a disk with real partitions around a root of noise.
type diskLayout struct {
	*testing.T
	file  *os.File
	table *gpt.Table
	esp   map[string][]byte
}

func newLayout(t *testing.T, o gpt.Options) diskLayout {
	l := diskLayout{T: t}
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	l.esp = map[string][]byte{
		"EFI/BOOT/BOOTX64.EFI": noise[:70001], "EFI/Linux/bundler-1.0+3.efi": noise,
		"loader/loader.conf": []byte("timeout 0\n"), "loader/empty": {}, "thirteen.char": {1},
	}
	for i := range 150 {
		l.esp[fmt.Sprintf("many/a name that is shared %d.txt", i)] = noise[i : 2*i]
	}
	l.file = l.create()
	builder, err := gpt.New(l.file, o)
	l.must(err)
	_, err = builder.Slot().WriteAt(noise, 0)
	l.must(err)
	l.table, err = builder.Finish(bootspec.Root{Blocks: 2}, int64(len(noise)), l.esp)
	l.must(err)
	return l
}

func (l diskLayout) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l diskLayout) create() *os.File {
	file, err := os.Create(filepath.Join(l.TempDir(), "image"))
	l.must(err)
	l.Cleanup(func() { l.must(file.Close()) })
	return file
}

// flashed returns a partition as it would be on a dirty disk that got only the used ranges.
func (l diskLayout) flashed(name bootspec.Partition) *os.File {
	p, file := l.table.Partitions[name], l.create()
	dirt := bytes.Repeat([]byte{0xa5}, 1<<20)
	for range p.Size >> 20 {
		_, err := file.Write(dirt)
		l.must(err)
	}
	used, err := l.table.Used(l.file)
	l.must(err)
	for _, r := range used {
		start, end := max(r.Offset, p.Offset), min(r.End(), p.End())
		if start < end {
			_, err := io.Copy(io.NewOffsetWriter(file, start-p.Offset), io.NewSectionReader(l.file, start, end-start))
			l.must(err)
		}
	}
	return file
}

func (l diskLayout) checkPartitions() {
	l.Helper()
	// sgdisk takes every file to have 512-byte sectors.
	if l.table.SectorSize == 512 {
		if out := run(l, "sgdisk", "-v", l.file.Name()); !strings.Contains(out, "No problems found") || strings.Contains(out, "Warning") {
			l.Error(out)
		}
	}
	out := run(l, "partx", "--sector-size", fmt.Sprint(l.table.SectorSize), "--raw", "--bytes", "-o", "NR,START,SIZE,UUID,NAME,TYPE", l.file.Name())
	for name, p := range l.table.Partitions {
		kind := "0fc63daf-8483-4772-8e79-3d69d8477de4"
		if name == bootspec.ESP {
			kind = "c12a7328-f81f-11d2-ba4b-00a0c93ec93b"
		}
		if want := fmt.Sprintf("%d %d %d %s %s %s", p.Number, p.Offset/512, p.Size, p.GUID, name, kind); !strings.Contains(out, want) {
			l.Errorf("no %q in\n%s", want, out)
		}
	}
}

func TestPartitioningToolsAcceptTheGPTBeforeAndAfterGrowth(t *testing.T) {
	for _, sector := range []int{512, 4096} {
		l := newLayout(t, gpt.Options{SectorSize: sector})
		l.checkPartitions()
		for _, size := range []int64{16e9, 3 << 40} {
			l.must(l.file.Truncate(size))
			var err error
			l.table, err = gpt.Grow(l.file, size)
			l.must(err)
			l.checkPartitions()
		}
	}
}

func TestGrowSparesAPartitionAddedBehindTheData(t *testing.T) {
	l := newLayout(t, gpt.Options{})
	data := l.table.Partitions[bootspec.Data]
	l.must(l.file.Truncate(8 << 30))
	run(t, "sgdisk", "-e", l.file.Name())
	run(t, "sgdisk", "-n", "5:4G:+1G", "-c", "5:theirs", l.file.Name())
	l.must(l.file.Truncate(9 << 30))
	table, err := gpt.Grow(l.file, 9<<30)
	l.must(err)
	l.checkPartitions()
	if out := run(t, "sgdisk", "-p", l.file.Name()); table.Partitions[bootspec.Data] != data || !strings.Contains(out, "theirs") {
		t.Error(out)
	}
}

func TestFATToolsAcceptTheESPAndWeReadTheirChanges(t *testing.T) {
	for _, sector := range []int{512, 4096} {
		l := newLayout(t, gpt.Options{SectorSize: sector})
		esp, folder := l.flashed(bootspec.ESP), t.TempDir()
		if out := run(t, "fsck.vfat", "-n", esp.Name()); strings.Count(out, "\n") != 2 {
			t.Error(out)
		}
		run(t, "mcopy", "-s", "-i", esp.Name(), "::*", folder)
		for path, want := range l.esp {
			if got, err := os.ReadFile(filepath.Join(folder, path)); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s differs: %v", path, err)
			}
		}

		// The new file fills the gaps that the deleted ones leave.
		run(t, "mdel", "-i", esp.Name(), "::many/*1.txt")
		_, err := esp.WriteAt([]byte{2, 0, 0, 0}, int64(sector)+492)
		l.must(err)
		const old, added = "EFI/Linux/bundler-1.0+3.efi", "many/Another kernel+2-1.efi"
		run(t, "mcopy", "-i", esp.Name(), filepath.Join(folder, old), "::"+added)
		file, err := fat.Open(esp, added)
		l.must(err)
		if got, err := file.Bytes(4 << 20); err != nil || !bytes.Equal(got, l.esp[old]) || len(file.Extents) < 2 {
			t.Errorf("the added file differs, or is not fragmented: %v, %v", file.Extents, err)
		}
		want := strings.Repeat("new", int(file.Size)/3)
		l.must(fat.Overwrite(esp, added, []byte(want)))
		if run(t, "mtype", "-i", esp.Name(), "::"+added) != want {
			t.Error("mtools does not see the new content")
		}
		run(t, "fsck.vfat", "-n", esp.Name())
	}
}

func TestTheDataFilesystemIsSoundOverOldDataAndCanBeResized(t *testing.T) {
	l := newLayout(t, gpt.Options{RootSize: 8 << 20, Size: 600 << 20})
	data := l.flashed(bootspec.Data)
	run(t, "e2fsck", "-fn", data.Name())
	if journal := run(t, "debugfs", "-R", "cat <8>", data.Name()); len(journal) != 64<<20 || strings.Contains(journal[4096:], "\xa5") {
		t.Errorf("the journal has %d bytes, or old data", len(journal))
	}
	if out := run(t, "dumpe2fs", "-h", data.Name()); strings.Contains(out, "quota") || strings.Contains(out, "orphan") || !strings.Contains(out, "meta_bg") {
		t.Error(out)
	}
	l.must(data.Truncate(20 << 30))
	if out := run(t, "resize2fs", data.Name()); !strings.Contains(out, "is now 5242880 (4k) blocks") {
		t.Error(out)
	}
	run(t, "e2fsck", "-fn", data.Name())
}

func TestQEMUAcceptsOurQcow2(t *testing.T) {
	for _, o := range []gpt.Options{{}, {SectorSize: 4096}, {Size: 5 << 40}} {
		l := newLayout(t, o)
		image := l.create()
		l.must(qcow2.Write(t.Context(), image, l.file))
		run(t, "qemu-img", "check", "-f", "qcow2", image.Name())
		run(t, "qemu-img", "compare", "-f", "raw", "-F", "qcow2", l.file.Name(), image.Name())
	}
}

func TestWeReadQEMUsPlainQcow2AndNameTheOthers(t *testing.T) {
	l := newLayout(t, gpt.Options{})
	open := func(options ...string) (*qcow2.Image, error) {
		image := l.create()
		run(t, "qemu-img", append(append([]string{"convert", "-f", "raw", "-O", "qcow2"}, options...), l.file.Name(), image.Name())...)
		return qcow2.Open(image)
	}
	for _, options := range []string{"compat=1.1", "compat=0.10,cluster_size=4096"} {
		image, err := open("-o", options)
		l.must(err)
		table, err := gpt.Read(image, image.Size())
		l.must(err)
		for path, want := range l.esp {
			file, err := fat.Open(table.Partitions[bootspec.ESP].Reader(image), path)
			l.must(err)
			if got, err := file.Bytes(4 << 20); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s: %s differs: %v", options, path, err)
			}
		}
	}
	for want, options := range map[string][]string{"compressed": {"-c"}, "backing file": {"-B", l.file.Name(), "-F", "raw"}} {
		if _, err := open(options...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
