// Package stream reads and writes large files: a context can end a read, and a write overlaps with the work that feeds it.
package stream

import (
	"cmp"
	"io"
	"os"
	"sync"
)

// Piece is the size of a write. The page cache takes whole, aligned ones at about half the cost of others.
const Piece = 256 << 10

var pieces = sync.Pool{New: func() any { return new([Piece]byte) }}

// Borrow returns a buffer, for Return.
func Borrow() *[Piece]byte { return pieces.Get().(*[Piece]byte) }

// Return takes back buffers that are no longer in use.
func Return(buffers ...*[Piece]byte) {
	for _, buffer := range buffers {
		pieces.Put(buffer)
	}
}

// Writer writes each piece on another goroutine, while the caller reads and hashes the next.
type Writer struct {
	w              io.Writer
	filling, spare *[Piece]byte
	filled         int
	// outcome holds the result of the last write, whenever none is under way.
	outcome chan error
}

// NewWriter returns a Writer that must be closed.
func NewWriter(w io.Writer) *Writer {
	s := &Writer{w: w, filling: Borrow(), spare: Borrow(), outcome: make(chan error, 1)}
	s.outcome <- nil
	return s
}

func (s *Writer) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		n := copy(s.filling[s.filled:], p[written:])
		written, err = written+n, s.advance(n)
	}
	return written, err
}

// ReadFrom spares the copy that Write makes.
func (s *Writer) ReadFrom(r io.Reader) (read int64, err error) {
	for err == nil {
		n, readErr := r.Read(s.filling[s.filled:])
		read, err = read+int64(n), s.advance(n)
		if readErr == io.EOF {
			break
		}
		err = cmp.Or(readErr, err)
	}
	return read, err
}

func (s *Writer) advance(n int) error {
	s.filled += n
	if s.filled < Piece {
		return nil
	}
	if err := <-s.outcome; err != nil {
		s.outcome <- err
		return err
	}
	full := s.filling
	s.filling, s.spare, s.filled = s.spare, full, 0
	go func() {
		_, err := s.w.Write(full[:])
		s.outcome <- err
	}()
	return nil
}

// Close returns once all is written, with the first error of any write. Call it once.
func (s *Writer) Close() error {
	err := <-s.outcome
	if err == nil && s.filled > 0 {
		_, err = s.w.Write(s.filling[:s.filled])
	}
	Return(s.filling, s.spare)
	return err
}

// Fill copies r to a new file, which the caller may then sync at little cost.
func Fill(file *os.File, r io.Reader) error {
	w := NewWriter(Eager(file))
	_, err := w.ReadFrom(r)
	return cmp.Or(err, w.Close())
}

const stride = 8 << 20

// Wrote takes note that n bytes were written to file, ending at end. After each
// stride it sets the disk to work on them, so that a later sync finds little left to do.
func Wrote(file *os.File, n, end int64) {
	if from, to := (end-n)/stride*stride, end/stride*stride; from < to {
		startWriting(file, from, to-from)
	}
}

// Eager returns a writer to a new file, which calls Wrote.
func Eager(file *os.File) io.Writer { return &eager{file: file} }

type eager struct {
	file *os.File
	size int64
}

func (e *eager) Write(p []byte) (int, error) {
	n, err := e.file.Write(p)
	e.size += int64(n)
	Wrote(e.file, int64(n), e.size)
	return n, err
}
