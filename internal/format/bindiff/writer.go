package bindiff

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// The thorough encoder gains 6% in ten times as long, so it gets only a stream that is sparseRatio times smaller than
// what its block gives. That bounds the time for each byte of content.
const sparseRatio = 20

// Writer writes diffs one after another. An address is a place in the old bytes that a Reader will be given.
type Writer struct {
	out             io.Writer
	matcher         matcher
	thorough, quick *zstd.Encoder

	block [streams][]byte
	frame []byte
	// expected is the address at which the last step would have gone on, and gap counts the bytes since a correction.
	expected, gap int64
	// made counts the bytes that the block gives.
	made int64
	err  error
}

// NewWriter returns a Writer to out. An error of out is kept until Flush.
func NewWriter(out io.Writer) (*Writer, error) {
	encoder := func(level zstd.EncoderLevel) (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithWindowSize(maxStream), zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))
	}
	thorough, err := encoder(zstd.SpeedBestCompression)
	if err != nil {
		return nil, err
	}
	quick, err := encoder(zstd.SpeedBetterCompression)
	return &Writer{out: out, thorough: thorough, quick: quick}, err
}

// Literal adds bytes that the old ones do not resemble.
func (w *Writer) Literal(fresh []byte) { w.add(0, nil, nil, fresh) }

// Copy adds size old bytes as they are.
func (w *Writer) Copy(address, size int64) {
	for ; size > 0; address, size = address+maxStep, size-maxStep {
		n := min(size, maxStep)
		w.gap += n
		w.step(address, n, nil)
	}
}

// Diff adds fresh, described by old, which lies at address and has at most MaxOld bytes.
func (w *Writer) Diff(fresh, old []byte, address int64) {
	if len(old) > MaxOld {
		w.err = fmt.Errorf("a diff compares with at most %d bytes, and not %d", MaxOld, len(old))
		return
	}
	if len(fresh) == len(old) && commonPrefix(fresh, old) == len(old) {
		w.Copy(address, int64(len(old)))
		return
	}
	w.matcher.reset(old, fresh)
	add := func(m match, next int) {
		matched, under := w.matcher.pair(m.start, m.end, m.shift)
		w.add(address+int64(m.start+m.shift), matched, under, fresh[m.start+len(matched):next])
	}
	var last match
	for m := range w.matcher.matches() {
		add(last, m.start)
		last = m
	}
	add(last, len(fresh))
}

// add writes a match of fresh with old, and then a literal, in as many steps as their sizes need.
func (w *Writer) add(address int64, fresh, old, literal []byte) {
	for len(fresh) > 0 || len(literal) > 0 {
		n, rest := min(len(fresh), maxStep), 0
		if n == len(fresh) {
			rest = min(len(literal), maxStep)
		}
		w.correct(fresh[:n], old[:n])
		w.step(address, int64(n), literal[:rest])
		address, fresh, old, literal = address+int64(n), fresh[n:], old[n:], literal[rest:]
	}
}

func (w *Writer) correct(fresh, old []byte) {
	for {
		equal := commonPrefix(fresh, old)
		w.gap += int64(equal)
		if equal == len(fresh) {
			return
		}
		fresh, old = fresh[equal:], old[equal:]
		w.block[gaps] = binary.AppendUvarint(w.block[gaps], uint64(w.gap))
		w.block[corrections] = binary.AppendVarint(w.block[corrections], int64(int32(word(fresh)-word(old))))
		n := min(wordSize, len(fresh))
		w.gap, fresh, old = 0, fresh[n:], old[n:]
	}
}

func (w *Writer) step(address, matched int64, literal []byte) {
	if matched == 0 {
		address = w.expected
	}
	w.block[steps] = binary.AppendUvarint(w.block[steps], uint64(matched))
	w.block[steps] = binary.AppendVarint(w.block[steps], address-w.expected)
	w.block[steps] = binary.AppendUvarint(w.block[steps], uint64(len(literal)))
	w.block[literals] = append(w.block[literals], literal...)
	w.expected, w.made = address+matched+int64(len(literal)), w.made+matched+int64(len(literal))
	for _, stream := range w.block {
		// No step adds as much as 2*maxStep to a stream.
		if len(stream) > maxStream-2*maxStep {
			w.endBlock()
			return
		}
	}
}

func (w *Writer) endBlock() {
	for i, stream := range w.block {
		encoder := w.quick
		if int64(len(stream))*sparseRatio < w.made {
			encoder = w.thorough
		}
		w.frame = w.frame[:0]
		if len(stream) > 0 {
			w.frame = encoder.EncodeAll(stream, w.frame)
		}
		w.write(binary.AppendUvarint(nil, uint64(len(w.frame))))
		w.write(w.frame)
		w.block[i] = stream[:0]
	}
	w.expected, w.gap, w.made = 0, 0, 0
}

func (w *Writer) write(p []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(p)
	}
}

// Flush ends a diff. What is added afterwards starts another.
func (w *Writer) Flush() error {
	if len(w.block[steps]) > 0 {
		w.endBlock()
	}
	return w.err
}
