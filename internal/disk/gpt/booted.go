package gpt

import (
	"io"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// mountTimeAt is where an ext4 filesystem records when it was last mounted.
const mountTimeAt = 1024 + 0x2c

// HasBooted reports whether the disk's data partition was ever mounted. A read error counts as yes.
func (t *Table) HasBooted(disk io.ReaderAt) bool {
	var mountTime [4]byte
	_, err := t.Partitions[bootspec.Data].Reader(disk).ReadAt(mountTime[:], mountTimeAt)
	return err != nil || mountTime != [4]byte{}
}
