package flash

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFile(t testing.TB, path string) *os.File {
	file := ocitest.Must(os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644))
	t.Cleanup(func() { check(t, file.Close()) })
	return file
}

func newImage(t testing.TB, o flashtest.Options) (*Image, bootspec.Root) {
	path := filepath.Join(t.TempDir(), "edge.raw")
	table, root := flashtest.Write(t, path, o)
	return ocitest.Must(ReadImage(openFile(t, path), table.Size)), root
}

func read(t testing.TB, disk io.ReaderAt, r gpt.Range) []byte {
	data := make([]byte, r.Size)
	_, err := disk.ReadAt(data, r.Offset)
	check(t, err)
	return data
}

func personal(disk io.ReaderAt, table *gpt.Table) (bootspec.Personal, gpt.Range) {
	esp := table.Partitions[bootspec.ESP]
	file := ocitest.Must(fat.Open(esp.Reader(disk), bootspec.PersonalFile))
	return ocitest.Must(bootspec.DecodePersonal(ocitest.Must(file.Bytes(bootspec.PersonalSize)))),
		gpt.Range{Offset: esp.Offset + file.Extents[0].Offset, Size: file.Extents[0].Size}
}

// fakeDisk is a sparse file, whose writes a test can watch and spoil.
type fakeDisk struct {
	*os.File
	onWrite func(p []byte, offset int64) ([]byte, error)
}

func (*fakeDisk) Sync() error    { return nil }
func (*fakeDisk) Uncache() error { return nil }

func (d *fakeDisk) WriteAt(p []byte, offset int64) (n int, err error) {
	if d.onWrite != nil {
		if p, err = d.onWrite(p, offset); err != nil {
			return 0, err
		}
	}
	return d.File.WriteAt(p, offset)
}

const diskSize = 2 << 30

// installed returns a disk that has booted from img, with a token on its ESP.
func installed(t *testing.T, img *Image) (*fakeDisk, *gpt.Table) {
	d := &fakeDisk{File: openFile(t, filepath.Join(t.TempDir(), "disk"))}
	check(t, d.Truncate(diskSize))
	own := *img
	check(t, own.Personalise(bootspec.Personal{Token: "earlier-token"}))
	ocitest.Must(Write(t.Context(), Disk{Medium: d, Size: diskSize, Blank: true}, &own, nil))
	return d, ocitest.Must(gpt.Grow(d, diskSize))
}

func TestAnEarlierInstallationIsDead(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it flashes six disks")
	}
	t.Parallel()
	for name, c := range map[string]struct {
		old    flashtest.Options
		erased bool
	}{
		"like layout":  {old: flashtest.Options{Boot: 8 << 20}},
		"erased table": {old: flashtest.Options{Boot: 8 << 20}, erased: true},
		"other layout": {old: flashtest.Options{Boot: 8 << 20, Root: 9 << 20, SectorSize: 4096}},
	} {
		t.Run(name, func(t *testing.T) {
			oldImage, oldRoot := newImage(t, c.old)
			d, old := installed(t, oldImage)
			slotA, slotB := old.Partitions[bootspec.RootA], old.Partitions[bootspec.RootB]
			ocitest.Must(d.WriteAt(read(t, d, slotA.Range), slotB.Offset))
			_, token := personal(d, old)
			stale := map[string]gpt.Range{
				"token":           token,
				"slot B":          {Offset: slotB.Offset, Size: 4096},
				"slot B's hash":   {Offset: slotB.Offset + oldRoot.TreeOffset(), Size: 4096},
				"data superblock": {Offset: old.Partitions[bootspec.Data].Offset, Size: 4096},
				"backup GPT":      between(diskSize-32<<10, diskSize),
			}
			if c.erased {
				ocitest.Must(d.WriteAt(zeros[:], 0))
				ocitest.Must(d.WriteAt(zeros[:], diskSize-pieceSize))
			}
			img, _ := newImage(t, flashtest.Options{})
			used := ocitest.Must(img.Table.Used(img.source))
			for _, r := range used {
				ocitest.Must(d.WriteAt([]byte("junk"), r.End()-4))
			}

			written := ocitest.Must(Write(t.Context(), Disk{Medium: d, Size: diskSize}, img, nil))
			if written != total(used) || written > img.Table.Size/4 {
				t.Errorf("wrote %d bytes of %d, of which %d are used", written, img.Table.Size, total(used))
			}
			for _, r := range used {
				if !bytes.Equal(read(t, d, r), read(t, img.source, r)) {
					t.Errorf("%+v is not as in the image", r)
				}
			}
			for what, r := range stale {
				if got := read(t, d, r); !bytes.Equal(got, zeros[:r.Size]) && (r.End() > img.Table.Size || !bytes.Equal(got, read(t, img.source, r))) {
					t.Errorf("the old %s is still there", what)
				}
			}
		})
	}
}

func TestAFailedCopyIsReportedAndIsNoDisk(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it flashes eight disks")
	}
	t.Parallel()
	img, _ := newImage(t, flashtest.Options{})
	root := img.Table.Partitions[bootspec.RootA].Offset + pieceSize
	flip := func(p []byte, _ context.CancelFunc) ([]byte, error) { return append([]byte{p[0] ^ 1}, p[1:]...), nil }
	for name, c := range map[string]struct {
		at    int64
		fault func([]byte, context.CancelFunc) ([]byte, error)
		want  error
	}{
		"a bit of the root":  {root, flip, failure.Verification},
		"a bit of the table": {0, flip, failure.Verification},
		"pulled out":         {root, func([]byte, context.CancelFunc) ([]byte, error) { return nil, io.ErrClosedPipe }, io.ErrClosedPipe},
		"interrupted":        {root, func(p []byte, stop context.CancelFunc) ([]byte, error) { stop(); return p, nil }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			d, _ := installed(t, img)
			d.onWrite = func(p []byte, offset int64) ([]byte, error) {
				if offset == c.at && !bytes.Equal(p, zeros[:len(p)]) {
					return c.fault(p, stop)
				}
				return p, nil
			}
			if _, err := Write(ctx, Disk{Medium: d, Size: diskSize}, img, nil); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			if _, err := gpt.Read(d, diskSize); !errors.Is(err, gpt.ErrForeign) {
				t.Errorf("it reads as a disk: %v", err)
			}
		})
	}
}

func TestAnExistingFileKeepsItsLargerSizeAndNothingElse(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it flashes two files and syncs them")
	}
	t.Parallel()
	img, _ := newImage(t, flashtest.Options{})
	check(t, img.Personalise(bootspec.Personal{Node: "s1", Token: "secret"}))
	for _, size := range []int64{100, diskSize} {
		file := openFile(t, filepath.Join(t.TempDir(), "copy.raw"))
		ocitest.Must(file.WriteAt([]byte("stale"), size/2))
		check(t, file.Truncate(size))
		target := ocitest.Must(Open(file.Name()))
		ocitest.Must(target.Flash(t.Context(), img, nil))
		check(t, target.Close())
		if info := ocitest.Must(file.Stat()); info.Size() != max(size, img.Table.Size) || info.Mode().Perm() != 0o600 {
			t.Errorf("a file of %d bytes has %d, and mode %v", size, info.Size(), info.Mode())
		}
		if got, _ := personal(file, img.Table); got.Node != "s1" || got.Token != "secret" {
			t.Errorf("the copy is %+v", got)
		}
		if string(read(t, file, between(size/2, size/2+5))) == "stale" {
			t.Error("old content is left")
		}
	}
	if got, _ := personal(img.source, img.Table); got.Node != "" || got.Token != "" {
		t.Errorf("the image became %+v", got)
	}
}

func TestANewFileThatFailsIsRemoved(t *testing.T) {
	t.Parallel()
	img, _ := newImage(t, flashtest.Options{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	target := ocitest.Must(Open(filepath.Join(t.TempDir(), "copy.raw")))
	defer target.Close()
	_, err := target.Flash(ctx, img, func(Stage, int64, int64) { stop() })
	if _, statErr := os.Stat(target.Path); !errors.Is(err, context.Canceled) || statErr == nil {
		t.Errorf("got %v, and of the file %v", err, statErr)
	}
}

func TestADeviceMustSuitTheImage(t *testing.T) {
	t.Parallel()
	img, _ := newImage(t, flashtest.Options{})
	for want, target := range map[string]Target{
		"os.sectorSize: 4096": {Kind: Device, Size: diskSize, SectorSize: 4096},
		"too small":           {Kind: Device, Size: img.Table.Size - 512, SectorSize: 512},
	} {
		if _, err := target.Flash(t.Context(), img, nil); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	check(t, (&Target{Kind: Device, Size: img.Table.Size, SectorSize: 512}).Check(img))
}
