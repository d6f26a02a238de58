// Package stream does I/O on large files, with cancellable reads and with writes that run in the background.
package stream

import (
	"cmp"
	"io"
	"os"
	"sync"
)

// Piece is the size of one write. Whole, aligned writes cost the page cache about half as much as others.
const Piece = 256 << 10

var pieces = sync.Pool{New: func() any { return new([Piece]byte) }}

// Borrow takes a buffer from a shared pool. Give it back with Return.
func Borrow() *[Piece]byte { return pieces.Get().(*[Piece]byte) }

// Return puts buffers back in the pool.
func Return(buffers ...*[Piece]byte) {
	for _, buffer := range buffers {
		pieces.Put(buffer)
	}
}

// Writer writes each piece on another goroutine, while the caller reads and hashes the next.
type Writer struct {
	w                 io.Writer
	filling, inFlight []byte
	filled            int
	// outcome holds the result of the last write. It is empty while a write is in progress.
	outcome chan error
}

// NewWriter returns a Writer that must be closed.
func NewWriter(w io.Writer) *Writer { return newWriter(w, Borrow()[:], Borrow()[:]) }

// largePiece keeps a drive busy although each write waits for the last.
const largePiece = 8 * Piece

// NewLargeWriter is NewWriter with larger writes, for Direct.
func NewLargeWriter(w io.Writer) *Writer {
	// Go puts an allocation of this size at the start of a page, as direct writes need.
	return newWriter(w, make([]byte, largePiece), make([]byte, largePiece))
}

func newWriter(w io.Writer, first, second []byte) *Writer {
	s := &Writer{w: w, filling: first, inFlight: second, outcome: make(chan error, 1)}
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

// ReadFrom reads straight into the buffer, which avoids the copy that Write makes.
func (s *Writer) ReadFrom(r io.Reader) (read int64, err error) {
	for err == nil {
		// A reader that hashes is faster if what it reads fits the processor's cache.
		n, readErr := r.Read(s.filling[s.filled:min(s.filled+Piece, len(s.filling))])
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
	if s.filled < len(s.filling) {
		return nil
	}
	if err := <-s.outcome; err != nil {
		s.outcome <- err
		return err
	}
	full := s.filling
	s.filling, s.inFlight, s.filled = s.inFlight, full, 0
	go func() {
		_, err := s.w.Write(full)
		s.outcome <- err
	}()
	return nil
}

// Close flushes, and returns the first error of any write. Call it exactly once.
func (s *Writer) Close() error {
	err := <-s.outcome
	if err == nil && s.filled > 0 {
		_, err = s.w.Write(s.filling[:s.filled])
	}
	if len(s.filling) == Piece {
		Return((*[Piece]byte)(s.filling), (*[Piece]byte)(s.inFlight))
	}
	return err
}

// Fill copies r to a new file, and starts writeback as it goes so that a later fsync is quick.
func Fill(file *os.File, r io.Reader) error {
	w := NewWriter(Eager(file))
	_, err := w.ReadFrom(r)
	return cmp.Or(err, w.Close())
}

const writebackSize = 8 << 20

// Wrote notes n bytes written to file up to offset end. Every 8 MiB it starts writeback, to shorten a later fsync.
func Wrote(file *os.File, n, end int64) {
	if from, to := (end-n)/writebackSize*writebackSize, end/writebackSize*writebackSize; from < to {
		startWriting(file, from, to-from)
	}
}

// Eager returns a writer for an empty file that calls Wrote after each write.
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
