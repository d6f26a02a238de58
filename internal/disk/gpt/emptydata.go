package gpt

import (
	"bytes"
	"fmt"
	"io"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// BackupSuperblock is the offset of the empty filesystem's one copy of its superblock. ext4 keeps that at the start of its
// second group, and a group has as many blocks as a block has bits.
const BackupSuperblock = 8 * bootspec.BlockSize * bootspec.BlockSize

// IsUnusedData reports whether a data partition still starts with the superblock that the build gave it. Mounting the
// filesystem changes that block, and encrypting the partition replaces it.
func IsUnusedData(partition io.ReaderAt) (bool, error) {
	ext4, err := loadTemplate()
	if err != nil {
		return false, err
	}
	want, have := make([]byte, bootspec.BlockSize), make([]byte, bootspec.BlockSize)
	copy(want, ext4.blocks[0].data)
	if err := readAt(partition, have, 0); err != nil {
		return false, fmt.Errorf("reading the data partition: %w", err)
	}
	return bytes.Equal(have, want), nil
}

// WriteEmptyData writes the empty data filesystem to a device, whatever that held before.
func WriteEmptyData(device io.WriterAt) error {
	ext4, err := loadTemplate()
	if err != nil {
		return err
	}
	zeros := make([]byte, mib)
	for _, used := range gaps(ext4.free, ext4.size) {
		for at := used.Offset; at < used.End(); at += mib {
			if _, err := device.WriteAt(zeros[:min(mib, used.End()-at)], at); err != nil {
				return err
			}
		}
	}
	for _, block := range ext4.blocks {
		if _, err := device.WriteAt(block.data, block.offset); err != nil {
			return err
		}
	}
	return nil
}
