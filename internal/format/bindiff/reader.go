package bindiff

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// Reader applies diffs, one at a time, in at most 42 MiB whatever they hold.
type Reader struct {
	decoder *zstd.Decoder
	input   *bufio.Reader
	frame   []byte
	buffers [streams][]byte
	matched [maxStep]byte
}

// NewReader returns a Reader.
func NewReader() (*Reader, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(maxStream))
	return &Reader{decoder: decoder, input: bufio.NewReader(nil)}, err
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// Apply writes the size bytes that diff makes of old, and never more. It cannot tell whether they are the right ones.
func (r *Reader) Apply(w io.Writer, diff io.Reader, old io.ReaderAt, size int64) error {
	r.input.Reset(diff)
	for size > 0 {
		b, err := r.readBlock()
		if err != nil {
			return err
		}
		for len(b.streams[steps]) > 0 {
			n, err := b.step(w, old, r.matched[:], size)
			if err != nil {
				return err
			}
			size -= n
		}
		// Without this, a short diff could have the reader unpack whole streams for each byte that it makes.
		if len(b.streams[gaps])+len(b.streams[corrections])+len(b.streams[literals]) > 0 {
			return malformed("a block holds more than its steps use")
		}
	}
	return nil
}

func (r *Reader) readBlock() (*block, error) {
	b := &block{}
	for i := range r.buffers {
		head, err := r.input.Peek(binary.MaxVarintLen32)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		size, n := binary.Uvarint(head)
		if n <= 0 || size > maxFrame {
			return nil, malformed("it ends early, or has a stream that is too long")
		}
		_, _ = r.input.Discard(n) // these bytes are in the buffer
		r.frame = slices.Grow(r.frame[:0], int(size))[:size]
		if _, err := io.ReadFull(r.input, r.frame); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, malformed("it ends early")
		} else if err != nil {
			return nil, err
		}
		if b.streams[i], err = r.decoder.DecodeAll(r.frame, r.buffers[i][:0]); err != nil {
			return nil, malformed("%v", err)
		}
		r.buffers[i] = b.streams[i]
	}
	if len(b.streams[steps]) == 0 {
		return nil, malformed("a block has no steps")
	}
	b.nextGap()
	return b, nil
}

// block is what remains of a block's streams.
type block struct {
	streams  [streams][]byte
	expected int64
	gap      uint64
	// broken is set once a number could not be read.
	broken bool
}

func take[T any](b *block, stream int, decode func([]byte) (T, int)) T {
	value, n := decode(b.streams[stream])
	b.streams[stream], b.broken = b.streams[stream][max(n, 0):], b.broken || n <= 0
	return value
}

func (b *block) nextGap() {
	b.gap = math.MaxUint64
	if len(b.streams[gaps]) > 0 {
		b.gap = take(b, gaps, binary.Uvarint)
	}
}

// step writes one match and one literal, of at most room bytes together, and returns their size.
func (b *block) step(w io.Writer, old io.ReaderAt, buffer []byte, room int64) (int64, error) {
	matched, address, literal := take(b, steps, binary.Uvarint), b.expected+take(b, steps, binary.Varint), take(b, steps, binary.Uvarint)
	size := int64(matched + literal)
	if b.broken || matched > maxStep || literal > uint64(len(b.streams[literals])) || size == 0 || size > room || address < 0 {
		return 0, malformed("a step is out of bounds")
	}
	b.expected = address + size
	if matched > 0 {
		buffer = buffer[:matched]
		if n, err := old.ReadAt(buffer, address); n < len(buffer) && errors.Is(err, io.EOF) {
			return 0, malformed("it reads past the end of the old content")
		} else if n < len(buffer) {
			return 0, err
		}
		b.correct(buffer)
		if b.broken {
			return 0, malformed("its corrections end early")
		}
		if _, err := w.Write(buffer); err != nil {
			return 0, err
		}
	}
	_, err := w.Write(b.streams[literals][:literal])
	b.streams[literals] = b.streams[literals][literal:]
	return size, err
}

func (b *block) correct(matched []byte) {
	for b.gap < uint64(len(matched)) && !b.broken {
		matched = matched[b.gap:]
		var sum [wordSize]byte
		le.PutUint32(sum[:], word(matched)+uint32(take(b, corrections, binary.Varint)))
		matched = matched[copy(matched, sum[:]):]
		b.nextGap()
	}
	b.gap -= uint64(len(matched))
}
