package volume

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/google/uuid"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
)

// The size of an ext4 superblock, and offsets in it.
const (
	superSize  = 1024
	magicAt    = 0x38
	uuidAt     = 0x68
	labelAt    = 0x78
	labelEnd   = 0x88
	checksumAt = 0x3fc
)

// superblocks are the offsets of the superblock and of its one copy in the empty filesystem.
var superblocks = []int64{1024, gpt.BackupSuperblock}

// ext4Identity returns the label and the UUID of the filesystem that starts so, or "" twice if it is not ext4.
func ext4Identity(start []byte) (label, id string) {
	super := start[min(int(superblocks[0]), len(start)):]
	if len(super) < superSize || string(super[magicAt:magicAt+2]) != "\x53\xef" {
		return "", ""
	}
	return string(bytes.TrimRight(super[labelAt:labelEnd], "\x00")), uuid.UUID(super[uuidAt:]).String()
}

// writeExt4 writes the data partition's empty filesystem with another label and UUID, and syncs. Its other checksums
// have a seed of their own, so only those of the superblocks change.
func writeExt4(device fat.Device, label string, id uuid.UUID) error {
	if err := gpt.WriteEmptyData(device); err != nil {
		return err
	}
	super := make([]byte, superSize)
	for _, at := range superblocks {
		if _, err := device.ReadAt(super, at); err != nil {
			return err
		}
		copy(super[uuidAt:], id[:])
		clear(super[labelAt:labelEnd])
		copy(super[labelAt:labelEnd], label)
		binary.LittleEndian.PutUint32(super[checksumAt:], ^crc32.Checksum(super[:checksumAt], crc32.MakeTable(crc32.Castagnoli)))
		if _, err := device.WriteAt(super, at); err != nil {
			return err
		}
	}
	return device.Sync()
}

// markSize is one sector, which a power cut cannot split.
const markSize = 512

// mark is the first sector of a drive that is being formatted. Such a drive counts as blank.
var mark = fmt.Appendf(nil, "%-*s\n", markSize-1, "bundler: this volume is unfinished")

// behindMark is a drive whose first sector is not written to. ext4 does not use that sector.
type behindMark struct{ fat.Device }

func (d behindMark) WriteAt(p []byte, offset int64) (int, error) {
	skip := min(max(markSize-offset, 0), int64(len(p)))
	n, err := d.Device.WriteAt(p[skip:], offset+skip)
	return int(skip) + n, err
}

// writeStart writes data at the start of the device, and syncs.
func writeStart(device fat.Device, data []byte) error {
	if _, err := device.WriteAt(data, 0); err != nil {
		return err
	}
	return device.Sync()
}
