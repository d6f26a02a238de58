package repoindex

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/transform"
)

const (
	windowSize = 128 << 10
	// maxScalar limits the keys and values that are needed. Others, such as a description, may have any length.
	maxScalar = 16 << 10
)

// window is the part of the text that is in memory. It always holds the last maxScalar bytes before its position.
type window struct {
	r       io.Reader // nil once it has ended
	readErr error
	buf     []byte
	pos     int
	// base is the offset in the text of buf, and lineStart is that of the current line.
	base, lineStart int
	line            int
}

func newWindow(r io.Reader) window {
	return window{r: transform.NewReader(r, lineFeeds{}), buf: make([]byte, 0, windowSize), line: 1}
}

func (w *window) offset() int { return w.base + w.pos }
func (w *window) column() int { return w.offset() - w.lineStart }

// peek returns the byte at a short distance ahead, or 0 past the end of the text.
func (w *window) peek(ahead int) byte {
	if w.pos+ahead < len(w.buf) {
		return w.buf[w.pos+ahead]
	}
	return w.peekFar(ahead)
}

func (w *window) peekFar(ahead int) byte {
	for w.pos+ahead >= len(w.buf) {
		if !w.slide() {
			return 0
		}
	}
	return w.buf[w.pos+ahead]
}

// slide reads on, and reports whether there may have been more to read.
func (w *window) slide() bool {
	if w.r == nil {
		return false
	}
	if len(w.buf) == cap(w.buf) {
		dropped := w.pos - maxScalar
		w.buf = w.buf[:copy(w.buf, w.buf[dropped:])]
		w.base, w.pos = w.base+dropped, w.pos-dropped
	}
	n, err := w.r.Read(w.buf[len(w.buf):cap(w.buf)])
	w.buf = w.buf[:len(w.buf)+n]
	if err != nil {
		w.r = nil
	}
	if !errors.Is(err, io.EOF) {
		w.readErr = err
	}
	return true
}

// byteSet is a table, because testing bytes is most of the work.
type byteSet [256]bool

// setOf returns a set of the members and the 0 that ends the text.
func setOf(members string) *byteSet {
	set := byteSet{0: true}
	for _, member := range []byte(members) {
		set[member] = true
	}
	return &set
}

// skipTo advances to the next byte in stops, and returns it.
func (w *window) skipTo(stops *byteSet) byte {
	for {
		for i, c := range w.buf[w.pos:] {
			if stops[c] {
				w.pos += i
				return c
			}
		}
		w.pos = len(w.buf)
		if !w.slide() {
			return 0
		}
	}
}

// skipSpaces advances past spaces and tabs, and returns the next byte.
func (w *window) skipSpaces() byte {
	for {
		c := w.peek(0)
		if c != ' ' && c != '\t' {
			return c
		}
		w.pos++
	}
}

// nextLine advances past a line feed.
func (w *window) nextLine() {
	w.pos++
	w.line, w.lineStart = w.line+1, w.offset()
}

// between returns the text between two offsets, or nil if it starts too far back. It is valid until the next peek.
func (w *window) between(start, end int) []byte {
	if w.offset()-start > maxScalar {
		return nil
	}
	return w.buf[start-w.base : end-w.base]
}

// otherBreaks are the line breaks of YAML 1.1 other than a line feed.
var otherBreaks = [][]byte{[]byte("\r\n"), []byte("\r"), []byte("\u0085"), []byte("\u2028"), []byte("\u2029")}

var breakStarts = setOf("\r\xc2\xe2")

// lineFeeds turns every line break into a line feed.
type lineFeeds struct{ transform.NopResetter }

func (lineFeeds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:min(len(src), read+len(dst)-written)]
		run := 0
		for run < len(rest) && !breakStarts[rest[run]] {
			run++
		}
		copy(dst[written:], rest[:run])
		written, read = written+run, read+run
		switch {
		case read == len(src):
			return written, read, nil
		case written == len(dst):
			return written, read, transform.ErrShortDst
		case len(src)-read < len("\u2028") && !atEOF:
			return written, read, transform.ErrShortSrc
		}
		c, size := firstByte(src[read:])
		dst[written] = c
		written, read = written+1, read+size
	}
	return written, read, nil
}

// firstByte returns the first byte of text, or a line feed if it starts with a line break, and the size of either.
func firstByte(text []byte) (c byte, size int) {
	for _, other := range otherBreaks {
		if bytes.HasPrefix(text, other) {
			return '\n', len(other)
		}
	}
	return text[0], 1
}
