package flash

import (
	"encoding/binary"
	"io"

	"github.com/bundler/bundler/internal/bootspec"
	"github.com/bundler/bundler/internal/diskimage"
	"github.com/bundler/bundler/internal/fat"
)

// edge is how far from either end of a disk or partition the tables and
// signatures lie by which firmware, blkid, md and LVM know it.
const edge = 1 << 20

// remains lists what an earlier use may have left on a disk that could be taken for part of img.
// What cannot be read is passed over: a bad sector is often cured by the writing that follows.
func remains(disk io.ReaderAt, size int64, img *Image) []diskimage.Range {
	found := []diskimage.Range{img.head, between(size-edge, size), img.tail}
	// Where the old table has been erased, an installation of a like image lies at this one's offsets.
	tables := []*diskimage.Table{img.Table}
	if old, err := diskimage.Read(disk, size); err == nil {
		tables = append(tables, old)
		found = append(found, between(old.Size-edge, old.Size))
	}
	for _, table := range tables {
		esp := table.Partitions[bootspec.ESP]
		if file, err := fat.Open(esp.Reader(disk), bootspec.PersonalFile); err == nil {
			for _, extent := range file.Extents {
				found = append(found, diskimage.Range{Offset: esp.Offset + extent.Offset, Size: extent.Size})
			}
		}
		for _, name := range []bootspec.Partition{bootspec.ESP, bootspec.RootA, bootspec.RootB, bootspec.Data} {
			p := table.Partitions[name]
			found = append(found, diskimage.Range{Offset: p.Offset, Size: min(edge, p.Size)})
			if top, ok := topBlock(disk, p.Range); ok {
				found = append(found, top)
			}
		}
	}
	return within(found, between(0, size))
}

// topBlock finds the block by which /init would know the root in a slot: it follows the squashfs.
func topBlock(disk io.ReaderAt, slot diskimage.Range) (diskimage.Range, bool) {
	const bytesUsed = 40
	var super [bytesUsed + 8]byte
	if _, err := disk.ReadAt(super[:], slot.Offset); err != nil || string(super[:4]) != "hsqs" {
		return diskimage.Range{}, false
	}
	used := int64(min(binary.LittleEndian.Uint64(super[bytesUsed:]), uint64(slot.Size)))
	root := bootspec.Root{Blocks: (used + bootspec.BlockSize - 1) / bootspec.BlockSize}
	top := diskimage.Range{Offset: slot.Offset + root.TreeOffset(), Size: bootspec.BlockSize}
	return top, top.End() <= slot.End()
}
