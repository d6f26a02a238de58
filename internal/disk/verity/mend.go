package verity

import (
	"bytes"
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Damaged reports whether an error of Check is the slot's fault: it holds other bytes, or the drive cannot read them.
func Damaged(err error) bool {
	kind, _ := failure.KindOf(err)
	return kind == failure.Verification || errors.Is(err, syscall.EIO)
}

// Slot is a partition that can be repaired.
type Slot interface {
	io.ReaderAt
	io.WriterAt
	Sync() error
}

// Mender writes only the blocks that differ from those in its slot, or cannot be read. So a repair of a running root
// leaves the sound blocks alone, and a power cut cannot tear one.
type Mender struct {
	Slot   Slot
	stored []byte
}

// WriteAt implements io.WriterAt.
func (m *Mender) WriteAt(p []byte, offset int64) (int, error) {
	if len(m.stored) < len(p) {
		m.stored = make([]byte, len(p))
	}
	whole, _ := m.Slot.ReadAt(m.stored[:len(p)], offset)
	// The bytes from start to at differ, and are written together.
	start := 0
	flush := func(end int) (err error) {
		if start < end {
			_, err = m.Slot.WriteAt(p[start:end], offset+int64(start))
		}
		return err
	}
	for at, end := 0, 0; at < len(p); at = end {
		end = min(len(p), at+int(blockSize-(offset+int64(at))%blockSize))
		readable := end <= whole
		if !readable {
			n, _ := m.Slot.ReadAt(m.stored[at:end], offset+int64(at))
			readable = n == end-at
		}
		if readable && bytes.Equal(m.stored[at:end], p[at:end]) {
			if err := flush(at); err != nil {
				return start, err
			}
			start = end
		}
	}
	if err := flush(len(p)); err != nil {
		return start, err
	}
	return len(p), nil
}

// Copy makes a slot hold root, from another that has passed Check. The top block, by which /init finds a root, is
// written only once all the others are durable.
func Copy(ctx context.Context, to Slot, from io.ReaderAt, root bootspec.Root) error {
	mender, buffer, top := &Mender{Slot: to}, make([]byte, readSize), root.TreeOffset()
	for _, span := range [][2]int64{{0, top}, {top + blockSize, Size(root.Blocks)}, {top, top + blockSize}} {
		for offset := span[0]; offset < span[1]; offset += readSize {
			if err := ctx.Err(); err != nil {
				return err
			}
			data := buffer[:min(readSize, span[1]-offset)]
			if n, err := from.ReadAt(data, offset); n < len(data) {
				return readError(err, offset)
			}
			if _, err := mender.WriteAt(data, offset); err != nil {
				return err
			}
		}
		if err := to.Sync(); err != nil {
			return err
		}
	}
	return nil
}
