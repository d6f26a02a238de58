package fstree

import (
	"errors"
	"io"
	"os"
)

// Spool stores content that can be read only once, such as the members of a compressed archive, in a temporary file.
// The file is unlinked at once, so not even kill -9 leaves it behind.
type Spool struct {
	file   *os.File
	size   int64
	buffer []byte
}

// NewSpool creates a spool whose file is in dir.
func NewSpool(dir string) (*Spool, error) {
	file, err := os.CreateTemp(dir, ".spool")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Spool{file: file, buffer: make([]byte, 256<<10)}, nil
}

// Fill copies r into the spool, and makes that the content of node. It is not safe for concurrent use.
func (s *Spool) Fill(node *Node, r io.Reader) error {
	size, err := io.CopyBuffer(io.NewOffsetWriter(s.file, s.size), r, s.buffer)
	if err != nil {
		return err
	}
	node.Size, node.Open = size, Section(s.file, s.size, size)
	s.size += size
	return nil
}

// Close frees the spool. The nodes that it filled cannot be read afterwards.
func (s *Spool) Close() error { return s.file.Close() }

// Section returns an Opener for size bytes of r, starting at offset.
func Section(r io.ReaderAt, offset, size int64) Opener {
	return func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(r, offset, size)), nil }
}
