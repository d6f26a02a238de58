package gpt

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

var errPower = errors.New("the power is gone")

// failing loses power after so many sectors, and leaves the next one as garbage.
type failing struct {
	*os.File
	sector, left int
	// backwards has the sectors of one write reach the disk last first.
	backwards, unflushed bool
}

func (f *failing) WriteAt(p []byte, offset int64) (int, error) {
	if f.unflushed || len(p)%f.sector != 0 || offset%int64(f.sector) != 0 {
		return 0, errors.New("a write is not of whole sectors, or may overtake the one before")
	}
	f.unflushed = true
	for i := range len(p) / f.sector {
		at := i * f.sector
		if f.backwards {
			at = len(p) - f.sector - at
		}
		if f.left--; f.left < 0 {
			_, err := f.File.WriteAt(bytes.Repeat([]byte{0xa5}, f.sector), offset+int64(at))
			return 0, errors.Join(errPower, err)
		}
		if _, err := f.File.WriteAt(p[at:at+f.sector], offset+int64(at)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (f *failing) Sync() error {
	f.unflushed = false
	return nil
}

// ends is what Grow may touch.
type ends map[int64][]byte

func readEnds(t *testing.T, file *os.File, oldSize, size int64) ends {
	const span = 24 << 10
	e := ends{}
	for _, at := range []int64{0, oldSize - span, size - span} {
		e[at] = make([]byte, span)
		must(t, readAt(file, e[at], at))
	}
	return e
}

func (e ends) restore(t *testing.T, file *os.File) {
	for at, data := range e {
		_, err := file.WriteAt(data, at)
		must(t, err)
	}
}

func TestGrowSurvivesPowerLossAtEverySector(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it cuts the power at every sector of eight layouts")
	}
	t.Parallel()
	for _, sector := range []int{512, 4096} {
		// The smallest step makes the new backup overlap the old.
		for _, extra := range []int64{4096, 3<<40 + 8192} {
			for _, tornPrimary := range []bool{false, true} {
				t.Run(fmt.Sprint(sector, extra, tornPrimary), func(t *testing.T) { cutEverywhere(t, sector, extra, tornPrimary) })
			}
		}
	}
}

func cutEverywhere(t *testing.T, sector int, extra int64, tornPrimary bool) {
	file, old := built(t, Options{SectorSize: sector})
	size := old.Size + extra
	must(t, file.Truncate(size))
	if tornPrimary {
		_, err := file.WriteAt([]byte("torn"), 2*int64(sector))
		must(t, err)
	}
	before := readEnds(t, file, old.Size, size)
	grow := func(sectors int, backwards bool) (*Table, error) {
		return Grow(&failing{File: file, sector: sector, left: sectors, backwards: backwards}, size)
	}
	want, err := grow(1000, false)
	must(t, err)
	after := readEnds(t, file, old.Size, size)
	if data := want.Partitions[bootspec.Data]; want.Size != size || data.Size != old.Partitions[bootspec.Data].Size+extra/mib*mib {
		t.Fatalf("grown to %+v", want)
	}
	if g, err := readCopy(file, size, int64(sector), old.Size/int64(sector)-1); g != nil || err != nil {
		t.Errorf("the old backup is still there: %v", err)
	}
	if _, err := grow(0, false); err != nil {
		t.Errorf("the second run wrote: %v", err)
	}
	for _, backwards := range []bool{false, true} {
		for sectors := 0; ; sectors++ {
			before.restore(t, file)
			if _, err := grow(sectors, backwards); err == nil {
				break
			} else if !errors.Is(err, errPower) {
				t.Fatal(err)
			}
			got, err := Read(file, size)
			if err != nil || !reflect.DeepEqual(got, old) && !reflect.DeepEqual(got, want) {
				t.Fatalf("cut after %d sectors: %+v, %v", sectors, got, err)
			}
			_, err = grow(1000, false)
			must(t, err)
			if !reflect.DeepEqual(readEnds(t, file, old.Size, size), after) {
				t.Fatalf("cut after %d sectors, backwards %v: the next run gave another disk", sectors, backwards)
			}
		}
	}
}

func TestGrowKeepsTheBootFlagAndCapsTheMBRsLength(t *testing.T) {
	t.Parallel()
	file, _ := built(t, Options{})
	_, err := file.WriteAt([]byte{0x80}, 446)
	must(t, err)
	must(t, file.Truncate(3<<40))
	_, err = Grow(file, 3<<40)
	must(t, err)
	entry := make([]byte, 16)
	must(t, readAt(file, entry, 446))
	if entry[0] != 0x80 || le.Uint32(entry[12:]) != 0xffffffff {
		t.Errorf("the MBR's entry is %x", entry)
	}
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	file, table := built(t, Options{})
	if _, err := Read(file, table.Size-512); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a short disk: %v", err)
	}
	for _, size := range []int{0, 600, mib} {
		if _, err := Read(bytes.NewReader(make([]byte, size)), int64(size)); !errors.Is(err, ErrForeign) {
			t.Errorf("%d zeros: %v", size, err)
		}
	}
	for want, change := range map[string]func(entries []byte){
		"no partition named bundler-esp": func(e []byte) { e[entryLabel] = 'x' },
		"two partitions named":           func(e []byte) { copy(e[4*entryEnd:], e[:entryEnd]) },
		"overlap":                        func(e []byte) { e[entryLast+3] = 0; e[entryLast+2]++ },
		"outside the disk":               func(e []byte) { e[entryLast+7] = 0xff },
	} {
		g, err := findGPT(file, table.Size)
		must(t, err)
		change(g.entries)
		primary, _ := g.encode(g.backupLBA())
		if _, err := Read(bytes.NewReader(append(make([]byte, 512), primary...)), table.Size); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	file, table := built(f, Options{})
	seed := make([]byte, 512+4*entryEnd)
	must(f, readAt(file, seed, 512))
	f.Add(seed[:headerEnd], seed[512:], table.Size)
	f.Fuzz(func(t *testing.T, header, entries []byte, size int64) {
		// The checksums are set right, or no mutation would get past them.
		g := gptCopy{sector: 512, header: make([]byte, 512), entries: make([]byte, 16<<10)}
		copy(g.header, header)
		copy(g.entries, entries)
		if g.entriesSize() <= uint64(len(g.entries)) && le.Uint32(g.header[headerSize:])-headerEnd <= 512-headerEnd {
			le.PutUint32(g.header[entriesCRC:], crc32.ChecksumIEEE(g.entries[:g.entriesSize()]))
			le.PutUint32(g.header[headerCRC:], checksum(g.header))
		}
		table, err := Read(bytes.NewReader(slices.Concat(make([]byte, 512), g.header, g.entries)), size)
		if err != nil {
			return
		}
		for name, p := range table.Partitions {
			if p.Offset < 1024 || p.Size <= 0 || p.End() >= table.Size || table.Size > size {
				t.Errorf("%s is %+v on a disk of %d bytes", name, p, size)
			}
		}
	})
}
