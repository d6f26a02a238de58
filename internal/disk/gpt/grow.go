package gpt

import (
	"bytes"
	"fmt"

	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Grow moves the backup GPT to the end of a device of size bytes, extends the data partition if it is the last, repairs
// a damaged copy of the GPT, and returns the new table. It can be interrupted at any write and run again, and writes
// only what must change. The caller must then notify the kernel and grow the filesystem.
func Grow(device fat.Device, size int64) (*Table, error) {
	g, err := findGPT(device, size)
	if err != nil {
		return nil, err
	}
	old, err := g.table(size)
	if err != nil {
		return nil, err
	}
	oldEnd, end := g.backupLBA(), size/g.sector-1
	if !g.primary() {
		// The backup is the only valid copy, so restore the primary before touching it. The header is a separate write
		// so that a valid one, which says where the backup is, is not rewritten.
		primary, _ := g.encode(oldEnd)
		if err := ensure(device, primary[g.sector:], 2*g.sector); err != nil {
			return nil, err
		}
		if err := ensure(device, primary[:g.sector], g.sector); err != nil {
			return nil, err
		}
	}

	data := old.Partitions[bootspec.Data]
	var last []byte
	for _, e := range g.inUse() {
		if last == nil || lba(e[entryFirst:]) > lba(last[entryFirst:]) {
			last = e
		}
	}
	backupAt := end*g.sector - int64(len(g.entries))
	if limit := backupAt - backupAt%alignment; entryName(last) == bootspec.Data && limit > data.End() {
		le.PutUint64(last[entryLast:], uint64(limit/g.sector-1))
	}
	primary, backup := g.encode(end)
	if err := ensure(device, backup, backupAt); err != nil {
		return nil, err
	}
	// Erase the old backup header while the primary still points to it. Afterwards its sector may hold data.
	if oldEnd*g.sector < backupAt {
		if err := ensure(device, make([]byte, g.sector), oldEnd*g.sector); err != nil {
			return nil, err
		}
	}
	mbr := make([]byte, g.sector)
	if err := readAt(device, mbr, 0); err != nil {
		return nil, err
	}
	protect(mbr, end)
	// This is a single write, because Linux shows no partitions while the primary's header and entries disagree.
	if err := ensure(device, append(mbr, primary...), 0); err != nil {
		return nil, err
	}
	return Read(device, size)
}

// ensure writes want at offset and syncs, unless the device holds those bytes already.
func ensure(device fat.Device, want []byte, offset int64) error {
	have := make([]byte, len(want))
	if err := readAt(device, have, offset); err != nil || bytes.Equal(have, want) {
		return err
	}
	_, err := device.WriteAt(want, offset)
	if err == nil {
		err = device.Sync()
	}
	if err != nil {
		return fmt.Errorf("writing the GPT: %w", err)
	}
	return nil
}
