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

// Used returns the ranges that a copy of the disk must hold exactly, zeros included. All else
// may keep what the target had. They are in order, apart, and made of whole 4 KiB blocks,
// but for the last on a disk that is not. The answer comes from the content, not from holes.
//
// The first and last MiB of every partition count, since that is where programs look for the
// marks of a filesystem or a RAID. So does all of a partition that is not as Finish left it.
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

// gaps returns what ranges, which are in order, leave of size bytes.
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
	// Mounting changes the superblock, which is among these.
	for _, block := range ext4.blocks {
		have := make([]byte, len(block.data))
		if err := readAt(p, have, block.offset); err != nil || !bytes.Equal(have, block.data) {
			return nil, err
		}
	}
	return append(ext4.free, Range{ext4.size, p.Size() - ext4.size}), nil
}
