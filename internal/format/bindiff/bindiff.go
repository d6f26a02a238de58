// Package bindiff describes new bytes by old ones that are nearly the same. A rebuilt program keeps its instructions but
// moves their addresses, so methods that need exact matches gain little on it.
//
// A diff is a series of blocks. A block has four streams, each a uvarint length and a zstd frame of that length:
//
//   - steps: for each step, the length of its match, where the match starts in the old bytes, and the length of the
//     literal that follows. The start is a varint that counts from where the last step would have gone on.
//   - gaps: how many matched bytes are right before the next correction.
//   - corrections: a varint to add to the next four bytes, read as a little-endian number. Addresses that moved together
//     all get the same one.
//   - literals: the bytes that no match gives.
package bindiff

import (
	"encoding/binary"
	"errors"
)

const (
	// maxStep bounds a match and a literal, and maxStream each unpacked stream of a block. They bound a reader's memory.
	maxStep   = 256 << 10
	maxStream = 8 << 20
	// maxFrame leaves room for the headers of a stream that does not compress.
	maxFrame = maxStream + maxStream/64

	// MaxOld is the most old bytes that one call of Diff compares with.
	MaxOld = 256 << 20

	wordSize = 4
)

const (
	steps = iota
	gaps
	corrections
	literals
	streams
)

// ErrMalformed is what every error about a diff's own bytes wraps.
var ErrMalformed = errors.New("a malformed diff")

var le = binary.LittleEndian

// word reads up to four bytes as a number.
func word(b []byte) uint32 {
	if len(b) >= wordSize {
		return le.Uint32(b)
	}
	var padded [wordSize]byte
	copy(padded[:], b)
	return le.Uint32(padded[:])
}

// commonPrefix counts the bytes at the start of a that b has too.
func commonPrefix(a, b []byte) int {
	n := min(len(a), len(b))
	i := 0
	for i+8 <= n && le.Uint64(a[i:]) == le.Uint64(b[i:]) {
		i += 8
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}
