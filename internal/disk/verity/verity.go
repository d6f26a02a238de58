// Package verity makes and checks the dm-verity tree that bootspec.Root describes.
package verity

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// MinBlocks is 2 because a single block has no hash tree, and so no top block that identifies it.
	MinBlocks = 2
	// MaxBlocks is a filesystem of 16 TiB.
	MaxBlocks = 1 << 32

	blockSize = bootspec.BlockSize
	fanOut    = blockSize / sha256.Size
	readSize  = 256 * blockSize
)

// Size returns the combined size in bytes of a filesystem of the given number of blocks and its hash tree.
func Size(blocks int64) int64 {
	total := blocks
	for _, count := range levelBlocks(blocks) {
		total += count
	}
	return total * blockSize
}

// Build reads exactly blocks blocks of a filesystem, and writes only its hash tree to slot.
func Build(ctx context.Context, slot io.WriterAt, filesystem io.Reader, blocks int64) (bootspec.Root, error) {
	return build(ctx, filesystem, blocks, writeTo(slot))
}

// CheckTop verifies only the top block of the tree, which identifies root. The kernel verifies the rest as it reads. A
// slot that holds something else, or is too short, gives a failure.Verification.
func CheckTop(slot io.ReaderAt, root bootspec.Root) error {
	if err := checkBlocks(root.Blocks); err != nil {
		return err
	}
	top := make([]byte, blockSize)
	if n, err := slot.ReadAt(top, root.TreeOffset()); n < len(top) {
		return readError(err, root.TreeOffset())
	}
	if digestOf(sha256.Sum256(top)) != root.Hash {
		return failure.Verification.Errorf("the slot does not hold the root filesystem %s", root.Hash.Short())
	}
	return nil
}

// Check verifies every byte of the filesystem and its tree against root. Damage gives a failure.Verification.
func Check(ctx context.Context, slot io.ReaderAt, root bootspec.Root) error {
	if err := CheckTop(slot, root); err != nil {
		return err
	}
	stored := make([]byte, blockSize)
	found, err := build(ctx, io.NewSectionReader(slot, 0, root.TreeOffset()), root.Blocks, func(block []byte, offset int64) error {
		if n, err := slot.ReadAt(stored, offset); n < len(stored) {
			return readError(err, offset)
		}
		if !bytes.Equal(stored, block) {
			return failure.Verification.Errorf("the root filesystem %s is damaged: it does not match the hashes at byte %d of its slot; write it again", root.Hash.Short(), offset)
		}
		return nil
	})
	if err == nil && found != root {
		return failure.Verification.Errorf("the root filesystem %s changed while it was checked", root.Hash.Short())
	}
	return err
}

func build(ctx context.Context, filesystem io.Reader, blocks int64, put putBlock) (bootspec.Root, error) {
	if err := checkBlocks(blocks); err != nil {
		return bootspec.Root{}, err
	}
	hashes, buffer := newTree(blocks, put), make([]byte, readSize)
	for offset, end := int64(0), blocks*blockSize; offset < end; offset += readSize {
		if err := ctx.Err(); err != nil {
			return bootspec.Root{}, err
		}
		data := buffer[:min(readSize, end-offset)]
		if n, err := io.ReadFull(filesystem, data); err != nil {
			return bootspec.Root{}, readError(err, offset+int64(n))
		}
		for ; len(data) > 0; data = data[blockSize:] {
			if err := hashes.add(0, sha256.Sum256(data[:blockSize])); err != nil {
				return bootspec.Root{}, err
			}
		}
	}
	return hashes.finish()
}

func checkBlocks(blocks int64) error {
	if blocks < MinBlocks || blocks > MaxBlocks {
		return fmt.Errorf("a root filesystem has %d to %d blocks, not %d", MinBlocks, int64(MaxBlocks), blocks)
	}
	return nil
}

func readError(err error, offset int64) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return failure.Verification.Errorf("the root filesystem is cut short near byte %d", offset)
	}
	return fmt.Errorf("read the root filesystem at byte %d: %w", offset, err)
}

func digestOf(sum [sha256.Size]byte) store.Digest {
	return store.Digest("sha256:" + hex.EncodeToString(sum[:]))
}
