package gpt

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const testBlocks = 700

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func emptyFile(t testing.TB) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return file
}

// build makes a disk whose root has no more of a squashfs than its magic and size.
func build(t testing.TB, o Options, filler byte) (*os.File, *Table, error) {
	t.Helper()
	file := emptyFile(t)
	b, err := New(file, o)
	if err != nil {
		return nil, nil, err
	}
	root, err := verity.Seal(b.Slot(), func(w io.WriterAt) (int64, error) {
		data := bytes.Repeat([]byte{filler}, testBlocks*bootspec.BlockSize)
		copy(data, "hsqs")
		le.PutUint64(data[40:], uint64(len(data)-100))
		n, err := w.WriteAt(data, 0)
		return int64(n), err
	})
	must(t, err)
	table, err := b.Finish(root, verity.Size(root.Blocks), map[string][]byte{"EFI/Linux/a.efi": bytes.Repeat([]byte{7}, 2*mib)})
	return file, table, err
}

func built(t testing.TB, o Options) (*os.File, *Table) {
	t.Helper()
	file, table, err := build(t, o, 1)
	must(t, err)
	return file, table
}

func TestAutomaticSizesLeaveRoom(t *testing.T) {
	t.Parallel()
	for _, sector := range []int{512, 4096} {
		file, table := built(t, Options{SectorSize: sector, BootSize: 150*mib + 1, DataNeeded: 5<<30 + 1})
		if table.SectorSize != sector {
			t.Errorf("sector size %d, want %d", table.SectorSize, sector)
		}
		for i, least := range []int64{3 * 150 * mib, 256 * mib, 256 * mib, 6 << 30} {
			if p := table.Partitions[order[i]]; p.Number != i+1 || p.Size < least || p.Offset%mib != 0 || p.Size%mib != 0 {
				t.Errorf("%s is %+v", order[i], p)
			}
		}
		personal, err := fat.Open(table.Partitions[bootspec.ESP].Reader(file), bootspec.PersonalFile)
		must(t, err)
		data, err := personal.Bytes(bootspec.PersonalSize)
		must(t, err)
		if _, err := bootspec.DecodePersonal(data); err != nil || len(data) != bootspec.PersonalSize {
			t.Errorf("the personal file has %d bytes: %v", len(data), err)
		}
	}
}

func TestTooSmallASizeNamesTheLeastThatServes(t *testing.T) {
	t.Parallel()
	for key, options := range map[string]func(int64) Options{
		"os.size":     func(n int64) Options { return Options{Size: n, DataNeeded: 1 << 30} },
		"os.rootSize": func(n int64) Options { return Options{RootSize: n} },
	} {
		_, _, err := build(t, options(1), 1)
		match := regexp.MustCompile(`^` + key + ` .* needs (\d+)MiB`).FindStringSubmatch(fmt.Sprint(err))
		if match == nil || !errors.Is(err, failure.Input) {
			t.Fatalf("%s: %v", key, err)
		}
		needed, err := strconv.ParseInt(match[1], 10, 64)
		must(t, err)
		built(t, options(needed*mib))
		if _, _, err := build(t, options((needed-1)*mib), 1); err == nil {
			t.Errorf("%s: less than %d MiB served", key, needed)
		}
	}
}

func TestTheRootDecidesEveryByte(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it hashes three disks")
	}
	t.Parallel()
	var sums, guids []string
	for _, filler := range []byte{1, 1, 2} {
		file, table, err := build(t, Options{}, filler)
		must(t, err)
		used, err := table.Used(file)
		must(t, err)
		sum := sha256.New()
		for _, r := range used {
			_, err := io.Copy(sum, r.Reader(file))
			must(t, err)
		}
		sums, guids = append(sums, string(sum.Sum(nil))), append(guids, table.GUID)
		for _, p := range table.Partitions {
			guids = append(guids, p.GUID)
		}
	}
	slices.Sort(guids)
	if guids = slices.Compact(guids); sums[0] != sums[1] || len(guids) != 10 {
		t.Errorf("sums %x, GUIDs %v", sums, guids)
	}
}

func TestUsedLeavesOutOnlyZerosAndMostOfThem(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it reads a whole disk of 610 MiB")
	}
	t.Parallel()
	file, table := built(t, Options{RootSize: 8 * mib, Size: 610 * mib})
	used, err := table.Used(file)
	must(t, err)
	var free int64
	have, zeros := make([]byte, mib), make([]byte, mib)
	for _, r := range gaps(used, table.Size) {
		free += r.Size
		for at := r.Offset; at < r.End(); at += mib {
			n := min(mib, r.End()-at)
			must(t, readAt(file, have[:n], at))
			if !bytes.Equal(have[:n], zeros[:n]) {
				t.Fatalf("content near %d is left out", at)
			}
		}
	}
	if table.Size-free > 90*mib {
		t.Errorf("%d bytes count as used", table.Size-free)
	}
	covers := func(want Range) bool {
		return slices.ContainsFunc(used, func(r Range) bool { return r.Offset <= want.Offset && want.End() <= r.End() })
	}
	data, rootB := table.Partitions[bootspec.Data].Range, table.Partitions[bootspec.RootB].Range
	for name, r := range map[string]Range{
		"root B's head": {rootB.Offset, mib}, "the inode tables": {data.Offset, 4 * mib}, "the journal": {data.Offset + 128*mib, 64 * mib},
	} {
		if !covers(r) {
			t.Errorf("%s is left out", name)
		}
	}

	const mountCount = 1024 + 52
	_, err = file.WriteAt([]byte{1}, data.Offset+mountCount)
	must(t, err)
	_, err = file.WriteAt([]byte("other"), rootB.Offset)
	must(t, err)
	used, err = table.Used(file)
	must(t, err)
	if !covers(data) || !covers(rootB) {
		t.Error("part of a partition that has been in use is left out")
	}
}

func TestASectionRefusesWritesOutsideIt(t *testing.T) {
	t.Parallel()
	for _, offset := range []int64{-1, 9} {
		if _, err := (Range{10, 10}).Section(emptyFile(t)).WriteAt([]byte{1, 2}, offset); err == nil || !strings.Contains(err.Error(), "outside") {
			t.Errorf("at %d: %v", offset, err)
		}
	}
}
