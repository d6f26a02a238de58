package flash

import (
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Edge is the size of the region at each end of a drive or partition where firmware, blkid, md and LVM look for
// partition tables and signatures.
const Edge = 1 << 20

// erase wipes what an earlier use left on the disk, in the reverse of finish's order: the old ESP is marked as
// unfinished, then loses its secrets, and the partition table goes last. It ignores cancellation once it has begun.
func erase(ctx context.Context, disk Disk, img *Image) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, disk.Blank = context.WithoutCancel(ctx), false
	esps, rest := leftovers(disk, disk.Size, img)
	var marks, secrets []gpt.Range
	for _, offset := range esps {
		marks = append(marks, gpt.Range{Offset: offset, Size: bootSectorSize})
		secrets = append(secrets, personalFiles(disk, between(offset, disk.Size))...)
	}
	mark := func(p []byte, offset int64) error {
		copy(p, markedSector(between(offset, disk.Size).Reader(disk)))
		return nil
	}
	if err := transfer(ctx, disk, marks, mark, nil); err != nil {
		return err
	}
	for _, step := range [][]gpt.Range{secrets, rest, {img.head}} {
		if err := transfer(ctx, disk, within(step, between(0, disk.Size)), readZeros, nil); err != nil {
			return err
		}
	}
	return nil
}

func readZeros(p []byte, _ int64) error {
	clear(p)
	return nil
}

// leftovers returns the offsets at which an earlier use may have left an ESP, and the ranges after the first MiB that may
// look like part of img. Read errors are ignored, because writing to a bad sector often repairs it.
func leftovers(disk io.ReaderAt, size int64, img *Image) (esps []int64, rest []gpt.Range) {
	// If the old table was erased, an installation may still lie there. The build puts every ESP after the first MiB.
	esps, rest = []int64{Edge}, []gpt.Range{between(size-Edge, size), img.tail}
	var tables []*gpt.Table
	if img.Table != nil {
		tables = append(tables, img.Table)
	}
	if old, err := iso.ReadHead(disk); err == nil && old.Boot.End() <= size {
		esps = append(esps, old.Boot.Offset)
	}
	if old, err := gpt.Read(disk, size); err == nil {
		tables = append(tables, old)
		rest = append(rest, between(old.Size-Edge, old.Size))
	}
	for _, table := range tables {
		esp := table.Partitions[bootspec.ESP]
		esps = append(esps, esp.Offset)
		rest = append(rest, between(esp.Offset+bootSectorSize, esp.Offset+min(Edge, esp.Size)))
		for _, name := range []bootspec.Partition{bootspec.RootA, bootspec.RootB, bootspec.Data} {
			p := table.Partitions[name]
			rest = append(rest, gpt.Range{Offset: p.Offset, Size: min(Edge, p.Size)})
			if top, ok := topBlock(disk, p.Range); ok {
				rest = append(rest, top)
			}
		}
	}
	slices.Sort(esps)
	return slices.Compact(esps), rest
}

// personalFiles locates the files of an ESP that may hold a token or secrets.
func personalFiles(disk io.ReaderAt, esp gpt.Range) (found []gpt.Range) {
	for _, name := range []string{bootspec.PersonalFile, bootspec.SuppliesFile} {
		file, err := fat.Open(unmarked{esp.Reader(disk)}, name)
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
