package squashfs

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// newEncoder returns the compressor of every block. The kernel decompresses with a window of one block, and dm-verity
// makes checksums redundant. The next level would make a Debian base 3% smaller, but the build slower than mksquashfs.
func newEncoder(concurrency int) (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(blockSize),
		zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(concurrency))
}

// sharedEncoder serves every packer, since a patch may need thousands of them, one after another.
var sharedEncoder = sync.OnceValues(func() (*zstd.Encoder, error) { return newEncoder(1) })

// NewDataWriter returns a writer that stores a file's content, or a fragment block, as Write does.
func NewDataWriter(w io.Writer) (io.WriteCloser, error) {
	encoder, err := sharedEncoder()
	var packed []byte
	return &packer{w: w, size: blockSize, pack: func(block []byte) []byte {
		if isHole(block) {
			return nil
		}
		packed = encoder.EncodeAll(block, packed[:0])
		if len(packed) < len(block) {
			return packed
		}
		return block
	}}, err
}

// NewSparseWriter is NewDataWriter for a file that is compressed already, of which Write only leaves out the holes.
func NewSparseWriter(w io.Writer) (io.WriteCloser, error) {
	return &packer{w: w, size: blockSize, pack: func(block []byte) []byte {
		if isHole(block) {
			return nil
		}
		return block
	}}, nil
}

// NewTableWriter returns a writer that stores a table as Write does.
func NewTableWriter(w io.Writer) (io.WriteCloser, error) {
	encoder, err := sharedEncoder()
	table := metadata{encoder: encoder}
	return &packer{w: w, size: metadataSize, pack: func(block []byte) []byte {
		table.stored, table.starts = table.stored[:0], table.starts[:0]
		table.put(block)
		table.flush()
		return table.stored
	}}, err
}

func isHole(block []byte) bool { return bytes.Equal(block, zeros[:len(block)]) }

// packer cuts its input into blocks of one size, and writes what pack makes of each.
type packer struct {
	w       io.Writer
	size    int
	pack    func(block []byte) []byte
	pending []byte
}

func (p *packer) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		n := min(len(data)-written, p.size-len(p.pending))
		p.pending, written = append(p.pending, data[written:written+n]...), written+n
		if len(p.pending) == p.size {
			err = p.flush()
		}
	}
	return written, err
}

// Close writes the last block, which may be short.
func (p *packer) Close() error { return p.flush() }

func (p *packer) flush() error {
	if len(p.pending) == 0 {
		return nil
	}
	_, err := p.w.Write(p.pack(p.pending))
	p.pending = p.pending[:0]
	return err
}
