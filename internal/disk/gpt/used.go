package gpt

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Used returns the ranges that a copy of the disk must reproduce exactly, zeros included. Elsewhere the target may keep
// its old bytes. The ranges are sorted, disjoint and aligned to 4 KiB, except at an unaligned end of the disk. They are
// derived from the disk's content, not from holes in its file.
//
// The first and last MiB of each partition are always included, since programs look there for filesystem and RAID
// signatures. So is the whole of a partition that has changed since Finish wrote it.
func (t *Table) Used(disk io.ReaderAt) ([]Range, error) {
	var free []Range
	for _, name := range order {
		p := t.Partitions[name]
		find := freeInSlot
		switch name {
		case bootspec.ESP:
			find = freeInESP
		case bootspec.Data:
			find = freeInData
		}
		ranges, err := find(p.Reader(disk))
		if err != nil {
			return nil, fmt.Errorf("partition %s: %w", name, err)
		}
		for _, r := range ranges {
			start := p.Offset + max(r.Offset, alignment) + bootspec.BlockSize - 1
			end := p.Offset + min(r.End(), p.Size-alignment)
			start, end = start-start%bootspec.BlockSize, end-end%bootspec.BlockSize
			if start < end {
				free = append(free, Range{start, end - start})
			}
		}
	}
	slices.SortFunc(free, byOffset)
	return gaps(free, t.Size), nil
}

// gaps returns the parts of the first size bytes that the sorted ranges do not cover.
func gaps(ranges []Range, size int64) (rest []Range) {
	var at int64
	for _, r := range append(ranges, Range{Offset: size}) {
		if r.Offset > at {
			rest = append(rest, Range{at, r.Offset - at})
		}
		at = r.End()
	}
	return rest
}

func freeInESP(p *io.SectionReader) ([]Range, error) {
	extents, err := fat.Used(p)
	if err != nil {
		return nil, err
	}
	used := make([]Range, len(extents))
	for i, e := range extents {
		used[i] = Range(e)
	}
	return gaps(used, p.Size()), nil
}

func freeInSlot(p *io.SectionReader) ([]Range, error) {
	head := make([]byte, bootspec.BlockSize)
	if err := readAt(p, head, 0); err != nil {
		return nil, err
	}
	if bytes.Equal(head, make([]byte, len(head))) {
		return []Range{{0, p.Size()}}, nil
	}
	size := le.Uint64(head[40:])
	if !bytes.HasPrefix(head, []byte("hsqs")) || size == 0 || size > uint64(p.Size()) {
		return nil, nil
	}
	used := verity.Size((int64(size) + bootspec.BlockSize - 1) / bootspec.BlockSize)
	return []Range{{used, p.Size() - used}}, nil
}

func freeInData(p *io.SectionReader) ([]Range, error) {
	ext4, err := loadTemplate()
	if err != nil || p.Size() < ext4.size {
		return nil, err
	}
	// These blocks include the superblock, so a filesystem that was ever mounted does not match.
	for _, block := range ext4.blocks {
		have := make([]byte, len(block.data))
		if err := readAt(p, have, block.offset); err != nil || !bytes.Equal(have, block.data) {
			return nil, err
		}
	}
	return append(ext4.free, Range{ext4.size, p.Size() - ext4.size}), nil
}
