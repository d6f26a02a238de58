package flash

import (
	"encoding/binary"
	"io"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Edge is how far from either end of a disk or partition the tables and
// signatures lie by which firmware, blkid, md and LVM know it.
const Edge = 1 << 20

// remains lists what an earlier use may have left on a disk that could be taken for part of img.
// What cannot be read is passed over: a bad sector is often cured by the writing that follows.
func remains(disk io.ReaderAt, size int64, img *Image) []gpt.Range {
	found := []gpt.Range{img.head, between(size-Edge, size), img.tail}
	// Where the old table has been erased, an installation of a like image lies at this one's offsets.
	var tables []*gpt.Table
	if img.Table != nil {
		tables = append(tables, img.Table)
	}
	if old, err := iso.ReadHead(disk); err == nil {
		found = append(found, personalFile(disk, old.Boot)...)
	}
	if old, err := gpt.Read(disk, size); err == nil {
		tables = append(tables, old)
		found = append(found, between(old.Size-Edge, old.Size))
	}
	for _, table := range tables {
		found = append(found, personalFile(disk, table.Partitions[bootspec.ESP].Range)...)
		for _, name := range []bootspec.Partition{bootspec.ESP, bootspec.RootA, bootspec.RootB, bootspec.Data} {
			p := table.Partitions[name]
			found = append(found, gpt.Range{Offset: p.Offset, Size: min(Edge, p.Size)})
			if top, ok := topBlock(disk, p.Range); ok {
				found = append(found, top)
			}
		}
	}
	return within(found, between(0, size))
}

// personalFile finds where an ESP may hold a token.
func personalFile(disk io.ReaderAt, esp gpt.Range) (found []gpt.Range) {
	if file, err := fat.Open(esp.Reader(disk), bootspec.PersonalFile); err == nil {
		for _, extent := range file.Extents {
			found = append(found, gpt.Range{Offset: esp.Offset + extent.Offset, Size: extent.Size})
		}
	}
	return found
}

// topBlock finds the block by which /init would know the root in a slot: it follows the squashfs.
func topBlock(disk io.ReaderAt, slot gpt.Range) (gpt.Range, bool) {
	const bytesUsed = 40
	var super [bytesUsed + 8]byte
	if _, err := disk.ReadAt(super[:], slot.Offset); err != nil || string(super[:4]) != "hsqs" {
		return gpt.Range{}, false
	}
	used := int64(min(binary.LittleEndian.Uint64(super[bytesUsed:]), uint64(slot.Size)))
	root := bootspec.Root{Blocks: (used + bootspec.BlockSize - 1) / bootspec.BlockSize}
	top := gpt.Range{Offset: slot.Offset + root.TreeOffset(), Size: bootspec.BlockSize}
	return top, top.End() <= slot.End()
}
