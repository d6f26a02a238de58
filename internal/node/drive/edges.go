package drive

import (
	"bytes"
	"io"

	"github.com/bundler/bundler/internal/disk/flash"
)

// Edges reads the first and the last MiB of the drive. If both are Blank, the drive counts as empty.
func (d Drive) Edges(file io.ReaderAt) (first, last []byte, err error) {
	size := min(flash.Edge, d.Size)
	first, last = make([]byte, size), make([]byte, size)
	if _, err := file.ReadAt(first, 0); err != nil {
		return nil, nil, err
	}
	_, err = file.ReadAt(last, d.Size-size)
	return first, last, err
}

// Blank allows for flash memory, which may read as ones when it is erased.
func Blank(data []byte) bool {
	return len(bytes.TrimLeft(data, "\x00")) == 0 || bytes.Count(data, []byte{0xff}) == len(data)
}
