package flash

import (
	"encoding/binary"
	"io"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Edge is the size of the region at each end of a drive or partition where firmware, blkid, md and LVM look for
// partition tables and signatures.
const Edge = 1 << 20

// leftovers lists the ranges to wipe, where an earlier use may have left a token or something that looks like part of
// img. Read errors are ignored, because writing to a bad sector often repairs it.
func leftovers(disk io.ReaderAt, size int64, img *Image) []gpt.Range {
	found := []gpt.Range{img.head, between(size-Edge, size), img.tail}
	// If the old table was erased, an installation of a similar image may still lie at this image's offsets.
	var tables []*gpt.Table
	if img.Table != nil {
		tables = append(tables, img.Table)
	}
	if old, err := iso.ReadHead(disk); err == nil {
		found = append(found, personalFiles(disk, old.Boot)...)
	}
	if old, err := gpt.Read(disk, size); err == nil {
		tables = append(tables, old)
		found = append(found, between(old.Size-Edge, old.Size))
	}
	for _, table := range tables {
		found = append(found, personalFiles(disk, table.Partitions[bootspec.ESP].Range)...)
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

// personalFiles locates the files of an ESP that may hold a token or secrets.
func personalFiles(disk io.ReaderAt, esp gpt.Range) (found []gpt.Range) {
	for _, name := range []string{bootspec.PersonalFile, bootspec.SuppliesFile} {
		file, err := fat.Open(esp.Reader(disk), name)
		if err != nil {
			continue
		}
		for _, extent := range file.Extents {
			found = append(found, gpt.Range{Offset: esp.Offset + extent.Offset, Size: extent.Size})
		}
	}
	return found
}

// topBlock locates the top block of the hash tree after a slot's squashfs. /init identifies a root by that block.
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
