package flash

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
)

const (
	pieceSize = 1 << 20
	// Syncing this often keeps the progress accurate on a slow USB stick, and the wait after Ctrl-C short.
	syncEvery = 64 << 20
)

var (
	zeros      [pieceSize]byte
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Medium is an open disk.
type Medium interface {
	fat.Device
	// Uncache makes later reads of synced data come from the drive, and not from the page cache.
	Uncache() error
}

// Disk is where a copy goes.
type Disk struct {
	Medium
	Size int64
	// Blank says that every byte is zero already, so that zeros need no writing.
	Blank bool
}

// Stage is one of the long parts of a copy.
type Stage int

// The stages, in their order.
const (
	Writing Stage = iota
	ReadingBack
)

// Progress is told how many of a stage's bytes are done. It may be nil.
type Progress func(stage Stage, done, total int64)

// Write copies img to the disk, and returns the number of bytes that it verified. It wipes the old GPT first and writes
// the new one only after verifying the rest, so an interrupted or faulty copy has no partition table, or IsUnfinished.
func Write(ctx context.Context, disk Disk, img *Image, progress Progress) (int64, error) {
	if disk.Size < img.Size {
		return 0, failure.Input.Errorf("the disk has %s, and the image needs %s; use a larger disk", exactly(disk.Size), exactly(img.Size))
	}
	if !disk.Blank {
		if err := erase(ctx, disk, img); err != nil {
			return 0, err
		}
	}
	if err := transfer(ctx, disk, img.body, img.unfinished().read, progress); err != nil {
		return 0, err
	}
	// Ignore cancellation from here on: only the tables are left, and writing them is quicker than undoing the copy.
	ctx = context.WithoutCancel(ctx)
	if err := finish(ctx, disk, img); err != nil {
		return 0, errors.Join(err, erase(ctx, disk, img))
	}
	return total(img.body) + img.head.Size + img.tail.Size, nil
}

type piece struct {
	gpt.Range
	sum uint32
}

// transfer writes the ranges with the bytes that read supplies, syncs, and verifies them by reading them back.
func transfer(ctx context.Context, disk Disk, ranges []gpt.Range, read func([]byte, int64) error, progress Progress) error {
	var pieces []piece
	for _, r := range ranges {
		for at := r.Offset; at < r.End(); at = pieces[len(pieces)-1].End() {
			pieces = append(pieces, piece{Range: between(at, min(r.End(), at-at%pieceSize+pieceSize))})
		}
	}
	buffer, size := make([]byte, pieceSize), total(ranges)
	each := func(stage Stage, do func(*piece, []byte) error) error {
		var done int64
		for i := range pieces {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := do(&pieces[i], buffer[:pieces[i].Size]); err != nil {
				return err
			}
			done += pieces[i].Size
			if progress != nil {
				progress(stage, done, size)
			}
		}
		return nil
	}

	var unsynced int64
	err := each(Writing, func(p *piece, data []byte) error {
		if err := read(data, p.Offset); err != nil {
			return err
		}
		p.sum = crc32.Checksum(data, castagnoli)
		if disk.Blank && bytes.Equal(data, zeros[:len(data)]) {
			return nil
		}
		_, err := disk.WriteAt(data, p.Offset)
		unsynced += p.Size
		if err == nil && unsynced >= syncEvery {
			unsynced, err = 0, disk.Sync()
		}
		return writeError(err)
	})
	if err != nil {
		return err
	}
	if err := disk.Sync(); err != nil {
		return writeError(err)
	}
	if err := disk.Uncache(); err != nil {
		return fmt.Errorf("cannot bypass the page cache to verify the copy: %w", err)
	}
	return each(ReadingBack, func(p *piece, data []byte) error {
		if n, err := disk.ReadAt(data, p.Offset); n < len(data) {
			return failure.Verification.Errorf("what was written at byte %d cannot be read back: %w; use another disk", p.Offset, err)
		}
		if crc32.Checksum(data, castagnoli) != p.sum {
			return failure.Verification.Errorf("near byte %d the disk does not hold what was written: it is failing, or smaller than it claims; use another disk", p.Offset)
		}
		return nil
	})
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; check that the disk is still attached and working or, for a file, that its filesystem has room", err)
}

// exactly adds the byte count, so that two sizes that round alike still differ in a message.
func exactly(size int64) string { return fmt.Sprintf("%s (%d bytes)", bytesize.Size(size), size) }
