package update

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
)

// These values are part of the format: a node finds a delta's missing chunks by splitting its own root the same way.
const (
	// firstChunk is fixed and small, since it holds what every build changes:
	// a root's superblock, or a kernel image's headers and command line.
	firstChunk = 128 << 10
	minChunk   = 512 << 10
	maxChunk   = 4 << 20
	// cutBits puts a cut every 512 KiB past minChunk, on average.
	cutBits = 19
	// window is the number of bytes that the rolling hash depends on.
	window = 64
)

var gear = func() (table [256]uint64) {
	for i := range table {
		sum := sha256.Sum256(append([]byte(ArtifactType), byte(i)))
		table[i] = binary.BigEndian.Uint64(sum[:])
	}
	return table
}()

// cut returns the length of the first chunk of data, which must hold at least maxChunk bytes or the end of the input.
func cut(data []byte) int {
	if len(data) <= minChunk {
		return len(data)
	}
	data = data[:min(len(data), maxChunk)]
	var hash uint64
	for _, b := range data[minChunk-window : minChunk] {
		hash = hash<<1 + gear[b]
	}
	for i, b := range data[minChunk:] {
		if hash>>(64-cutBits) == 0 {
			return minChunk + i
		}
		hash = hash<<1 + gear[b]
	}
	return len(data)
}

// eachChunk splits r into content-defined chunks. A chunk is valid only until use returns.
func eachChunk(ctx context.Context, r io.Reader, use func(offset int64, chunk []byte) error) error {
	var offset int64
	chunks := bufio.NewScanner(r)
	chunks.Buffer(make([]byte, 3*maxChunk), 3*maxChunk)
	chunks.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if len(data) == 0 || len(data) < maxChunk && !atEOF {
			return 0, nil, nil
		}
		size := min(len(data), firstChunk)
		if offset > 0 {
			size = cut(data)
		}
		return size, data[:size], nil
	})
	for chunks.Scan() && chunks.Err() == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := use(offset, chunks.Bytes()); err != nil {
			return err
		}
		offset += int64(len(chunks.Bytes()))
	}
	return chunks.Err()
}
