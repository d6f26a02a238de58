package fstree

import (
	"errors"
	"io"
	"os"
)

// Spool keeps content that can be read only in one pass, such as the members of a
// compressed archive. Its file has no name, so not even kill -9 leaves it behind.
type Spool struct {
	file   *os.File
	size   int64
	buffer []byte
}

// NewSpool takes its space from the filesystem of dir.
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

// Fill makes all that r holds the content of node. It takes one call at a time.
func (s *Spool) Fill(node *Node, r io.Reader) error {
	size, err := io.CopyBuffer(io.NewOffsetWriter(s.file, s.size), r, s.buffer)
	if err != nil {
		return err
	}
	node.Size, node.Open = size, Section(s.file, s.size, size)
	s.size += size
	return nil
}

// Close ends the life of every node that was filled.
func (s *Spool) Close() error { return s.file.Close() }

// Section opens a stretch of r.
func Section(r io.ReaderAt, offset, size int64) Opener {
	return func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(r, offset, size)), nil }
}
