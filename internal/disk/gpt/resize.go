package gpt

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// RoundSize returns the size of a disk whose Options.Size is size.
func RoundSize(size int64) int64 { return size - size%alignment }

// Shorten cuts a disk that Finish wrote, and that has never booted, down to size bytes. It is the reverse of Grow.
func Shorten(file *os.File, table *Table, size int64) error {
	if size == table.Size {
		return nil
	}
	g, err := findGPT(file, table.Size)
	if err != nil {
		return err
	}
	for _, e := range g.inUse() {
		if entryName(e) == bootspec.Data {
			le.PutUint64(e[entryLast:], uint64((size-alignment)/g.sector-1))
		}
	}
	end := size/g.sector - 1
	primary, backup := g.encode(end)
	mbr := make([]byte, g.sector)
	protect(mbr, end)
	if err := file.Truncate(size); err != nil {
		return err
	}
	if _, err := file.WriteAt(backup, size-int64(len(backup))); err != nil {
		return err
	}
	_, err = file.WriteAt(append(mbr, primary...), 0)
	return err
}

// Enlarged returns the disk as Grow would leave it on a drive of size bytes. The disk itself is only read.
func (t *Table) Enlarged(disk io.ReaderAt, size int64) (io.ReaderAt, error) {
	if size < t.Size || size > maxSize || size%alignment != 0 {
		return nil, fmt.Errorf("a disk of %d bytes cannot be enlarged to %d", t.Size, size)
	}
	view := &overlay{disk: Range{0, t.Size}.Reader(disk), size: size}
	_, err := Grow(view, size)
	return view, err
}

// overlay is a disk followed by zeros. It keeps what is written to it in memory.
type overlay struct {
	disk    *io.SectionReader
	size    int64
	written []block
}

func (o *overlay) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	upTo := func(end int64) []byte { return p[:max(0, min(int64(len(p)), end-offset))] }
	held, all := upTo(o.disk.Size()), upTo(o.size)
	if n, err := o.disk.ReadAt(held, offset); n < len(held) {
		return 0, err
	}
	clear(all[len(held):])
	for _, b := range o.written {
		if at := b.offset - offset; at < int64(len(all)) && -at < int64(len(b.data)) {
			copy(all[max(at, 0):], b.data[max(-at, 0):])
		}
	}
	if len(all) < len(p) {
		return len(all), io.EOF
	}
	return len(p), nil
}

func (o *overlay) WriteAt(p []byte, offset int64) (int, error) {
	o.written = append(o.written, block{offset, bytes.Clone(p)})
	return len(p), nil
}

func (*overlay) Sync() error { return nil }
