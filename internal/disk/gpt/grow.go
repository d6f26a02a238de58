package gpt

import (
	"bytes"
	"fmt"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Device is a disk whose writes can be put in order. An *os.File is one.
type Device interface {
	ReadWriterAt
	Sync() error
}

// Grow moves the backup GPT to the end of a device of size bytes, extends the data partition
// if no other lies behind it, and mends a damaged copy. It returns the table as it now is.
// It may be cut at any write and run again, and it writes nothing where all is in place.
// The caller tells the kernel, and grows the filesystem.
func Grow(device Device, size int64) (*Table, error) {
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
		// The only sound copy must not be touched until there is another.
		// The header is apart, and so left alone if it is sound: it tells where that copy is.
		primary, _ := g.encode(oldEnd)
		if err := settle(device, primary[g.sector:], 2*g.sector); err != nil {
			return nil, err
		}
		if err := settle(device, primary[:g.sector], g.sector); err != nil {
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
	if err := settle(device, backup, backupAt); err != nil {
		return nil, err
	}
	// The old header goes while the primary still tells where it is. Later that sector holds data.
	if oldEnd*g.sector < backupAt {
		if err := settle(device, make([]byte, g.sector), oldEnd*g.sector); err != nil {
			return nil, err
		}
	}
	mbr := make([]byte, g.sector)
	if err := readAt(device, mbr, 0); err != nil {
		return nil, err
	}
	protect(mbr, end)
	// One write, since Linux shows no partitions while the primary's header and entries disagree.
	if err := settle(device, append(mbr, primary...), 0); err != nil {
		return nil, err
	}
	return Read(device, size)
}

// settle makes the device hold want at offset, durably.
func settle(device Device, want []byte, offset int64) error {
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
