// Package gpt lays out the partitions of a disk, reads its partition table back, and grows its data partition.
package gpt

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Every partition starts and ends at a multiple of alignment.
const alignment = 1 << 20

var order = []bootspec.Partition{bootspec.ESP, bootspec.RootA, bootspec.RootB, bootspec.Data}

// ErrForeign means that a disk has no valid GPT, or lacks bundler's partitions.
var ErrForeign = errors.New("not a disk that bundler built")

// Range is a run of bytes, counted from the start of the disk.
type Range struct{ Offset, Size int64 }

// End is the offset of the first byte after the range.
func (r Range) End() int64 { return r.Offset + r.Size }

// Partition is an entry of the GPT.
type Partition struct {
	Range
	// Number counts from 1, as in /dev/sda1.
	Number int
	// GUID is in lower case, as in /dev/disk/by-partuuid.
	GUID string
}

// Table is the GPT of a disk that bundler built.
type Table struct {
	SectorSize int
	// Size is the offset at which the backup GPT ends. The device may be larger.
	Size int64
	GUID string
	// Partitions holds the four partitions that bootspec names, and no others.
	Partitions map[bootspec.Partition]Partition
}

// Read returns the table of a disk of size bytes, from whichever copy of the GPT is valid. It detects the sector size,
// and accepts up to 1 MiB of entries.
func Read(r io.ReaderAt, size int64) (*Table, error) {
	g, err := findGPT(r, size)
	if err != nil {
		return nil, err
	}
	return g.table(size)
}

func (g *gptCopy) table(size int64) (*Table, error) {
	t := &Table{
		SectorSize: int(g.sector), Size: (g.backupLBA() + 1) * g.sector,
		GUID: formatGUID(g.header[diskGUID:]), Partitions: map[bootspec.Partition]Partition{},
	}
	var all []Range
	for number, e := range g.inUse() {
		first, last := lba(e[entryFirst:]), lba(e[entryLast:])
		if first < lba(g.header[firstUsable:]) || last < first || last > lba(g.header[lastUsable:]) {
			return nil, fmt.Errorf("the GPT is damaged: partition %d lies outside the disk", number)
		}
		p := Partition{Range{first * g.sector, (last - first + 1) * g.sector}, number, formatGUID(e[entryGUID:])}
		all = append(all, p.Range)
		if name := entryName(e); slices.Contains(order, name) {
			if _, twice := t.Partitions[name]; twice {
				return nil, fmt.Errorf("the GPT has two partitions named %s", name)
			}
			t.Partitions[name] = p
		}
	}
	for _, name := range order {
		if _, ok := t.Partitions[name]; !ok {
			return nil, fmt.Errorf("%w: it has no partition named %s", ErrForeign, name)
		}
	}
	slices.SortFunc(all, byOffset)
	for i := 1; i < len(all); i++ {
		if all[i].Offset < all[i-1].End() {
			return nil, errors.New("the GPT is damaged: two partitions overlap")
		}
	}
	if t.Size > size {
		return nil, fmt.Errorf("the disk is cut short: it has %s (%d bytes), and its GPT needs %s (%d bytes)",
			bytesize.Size(size), size, bytesize.Size(t.Size), t.Size)
	}
	return t, nil
}

func byOffset(a, b Range) int { return cmp.Compare(a.Offset, b.Offset) }

func entryName(entry []byte) bootspec.Partition {
	var units [36]uint16
	for i := range units {
		units[i] = le.Uint16(entry[entryLabel+2*i:])
	}
	name, _, _ := strings.Cut(string(utf16.Decode(units[:])), "\x00")
	return bootspec.Partition(name)
}

func formatGUID(b []byte) string {
	return fmt.Sprintf("%08x-%04x-%04x-%x-%x", le.Uint32(b), le.Uint16(b[4:]), le.Uint16(b[6:]), b[8:10], b[10:16])
}

// Reader reads the range from a disk.
func (r Range) Reader(disk io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(disk, r.Offset, r.Size)
}

// Section reads and writes the range on a disk, and refuses to write outside it.
func (r Range) Section(disk fat.ReadWriterAt) fat.ReadWriterAt {
	return section{r.Reader(disk), disk, r}
}

type section struct {
	io.ReaderAt
	disk   io.WriterAt
	bounds Range
}

func (s section) WriteAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset > s.bounds.Size-int64(len(p)) {
		return 0, fmt.Errorf("%d bytes at %d lie outside a partition of %d bytes", len(p), offset, s.bounds.Size)
	}
	return s.disk.WriteAt(p, s.bounds.Offset+offset)
}
