// Package scratch holds large intermediate results in a file that has no name, so that its space is freed however the
// process ends.
package scratch

import (
	"cmp"
	"errors"
	"io"
	"os"
)

// File only grows at its end. It is not safe for concurrent writes.
type File struct {
	file *os.File
	size int64
}

// DefaultDir is $TMPDIR, or else /var/tmp, since /tmp is often kept in memory.
func DefaultDir() string { return cmp.Or(os.Getenv("TMPDIR"), "/var/tmp") }

// New creates a file on the filesystem of dir.
func New(dir string) (*File, error) {
	if file, ok := openUnnamed(dir); ok {
		return &File{file: file}, nil
	}
	file, err := os.CreateTemp(dir, ".bundler-scratch-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{file: file}, nil
}

// Close frees the space.
func (f *File) Close() error { return f.file.Close() }

// Size returns the offset of the next write.
func (f *File) Size() int64 { return f.size }

func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.WriteAt(p, f.size)
	f.size += int64(n)
	return n, err
}

// Since returns what has been written from offset on.
func (f *File) Since(offset int64) *io.SectionReader {
	return io.NewSectionReader(f.file, offset, f.size-offset)
}

// Add appends all of r, and returns where it is. After an error, the file is as it was.
func (f *File) Add(r io.Reader) (*io.SectionReader, error) {
	start := f.size
	if _, err := io.Copy(f, r); err != nil {
		f.Rewind(start)
		return nil, err
	}
	return f.Since(start), nil
}

// Rewind gives up what has been written from offset on, so that later writes reuse its space.
func (f *File) Rewind(offset int64) { f.size = offset }
