package verity

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// putBlock receives a finished block of hashes and its offset in the slot.
type putBlock func(block []byte, offset int64) error

func writeTo(slot io.WriterAt) putBlock {
	return func(block []byte, offset int64) error {
		if _, err := slot.WriteAt(block, offset); err != nil {
			return fmt.Errorf("write the root filesystem's hashes: %w", err)
		}
		return nil
	}
}

// tree builds a hash tree as a stream, and keeps only the unfinished block of each level.
type tree struct {
	root   bootspec.Root
	levels []level // from the leaves up
	put    putBlock
}

type level struct {
	block  []byte
	offset int64
}

// levelBlocks counts the blocks of each level, from the leaves up.
func levelBlocks(blocks int64) []int64 {
	var counts []int64
	for blocks > 1 {
		blocks = (blocks + fanOut - 1) / fanOut
		counts = append(counts, blocks)
	}
	return counts
}

func newTree(blocks int64, put putBlock) *tree {
	counts := levelBlocks(blocks)
	t := &tree{root: bootspec.Root{Blocks: blocks}, levels: make([]level, len(counts)), put: put}
	offset := t.root.TreeOffset()
	for i, count := range slices.Backward(counts) {
		t.levels[i] = level{block: make([]byte, 0, blockSize), offset: offset}
		offset += count * blockSize
	}
	return t
}

func (t *tree) add(height int, sum [sha256.Size]byte) error {
	if height == len(t.levels) {
		t.root.Hash = digestOf(sum)
		return nil
	}
	l := &t.levels[height]
	l.block = append(l.block, sum[:]...)
	if len(l.block) < blockSize {
		return nil
	}
	return t.flush(height)
}

func (t *tree) flush(height int) error {
	l := &t.levels[height]
	block := l.block[:blockSize]
	clear(block[len(l.block):])
	if err := t.put(block, l.offset); err != nil {
		return err
	}
	l.block, l.offset = l.block[:0], l.offset+blockSize
	return t.add(height+1, sha256.Sum256(block))
}

func (t *tree) finish() (bootspec.Root, error) {
	for height := range t.levels {
		if len(t.levels[height].block) == 0 {
			continue
		}
		if err := t.flush(height); err != nil {
			return bootspec.Root{}, err
		}
	}
	return t.root, nil
}
