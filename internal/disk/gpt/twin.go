package gpt

import (
	"io"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// WithSecondRoot returns the disk as it would be with slot A's root in slot B too. An image holds the root only once, to
// stay small. If slot B is in use, or slot A holds no root, the disk is returned as it is.
func (t *Table) WithSecondRoot(disk io.ReaderAt) (io.ReaderAt, error) {
	a, b := t.Partitions[bootspec.RootA], t.Partitions[bootspec.RootB]
	freeA, err := freeInSlot(a.Reader(disk))
	if err != nil {
		return nil, err
	}
	freeB, err := freeInSlot(b.Reader(disk))
	if err != nil {
		return nil, err
	}
	if len(freeA) == 0 || len(freeB) == 0 || freeB[0].Offset > 0 || freeA[0].Offset > min(a.Size, b.Size) {
		return disk, nil
	}
	return twinned{disk: disk, copy: Range{b.Offset, freeA[0].Offset}, original: a.Offset}, nil
}

// twinned reads the range copy from the offset original.
type twinned struct {
	disk     io.ReaderAt
	copy     Range
	original int64
}

func (t twinned) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at, part := offset+int64(n), p[n:]
		switch {
		case at < t.copy.Offset:
			part = part[:min(int64(len(part)), t.copy.Offset-at)]
		case at < t.copy.End():
			part = part[:min(int64(len(part)), t.copy.End()-at)]
			at += t.original - t.copy.Offset
		}
		read, err := t.disk.ReadAt(part, at)
		n += read
		if read < len(part) {
			return n, err
		}
	}
	return n, nil
}
