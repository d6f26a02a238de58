package iso

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

const (
	magic = "CD001\x01"
	// Offsets in the primary descriptor.
	labelAt, sizeAt, idAt, idEnd = 40, 80, 190, 318

	flagDir       = 0x02
	flagContinues = 0x80
	// maxExtent is the largest whole number of blocks that fits a record's 32-bit size.
	maxExtent = 1<<32 - block
)

// both32 and both16 encode a number in both byte orders, as ISO 9660 requires.
func both32(n int64) []byte  { return be.AppendUint32(le.AppendUint32(nil, uint32(n)), uint32(n)) }
func both16(n uint16) []byte { return be.AppendUint16(le.AppendUint16(nil, n), n) }

func descriptor(b []byte, kind byte) {
	b[0] = kind
	copy(b[1:], magic)
}

func (v Volume) primary(b []byte, size int64, dirSize int) {
	const rootAt, datesAt, dateSize, structureAt = 156, 813, 17, 881
	descriptor(b, 1)
	copy(b[8:], bytes.Repeat([]byte{' '}, 64))
	copy(b[idAt:], bytes.Repeat([]byte{' '}, datesAt-idAt))
	copy(b[labelAt:], v.Label)
	copy(b[idAt:], v.ID)
	copy(b[sizeAt:], both32(size/block))
	// It is the first volume of a set of one.
	copy(b[120:], slices.Concat(both16(1), both16(1), both16(block), both32(int64(len(pathTable(le))))))
	le.PutUint32(b[140:], littlePathsBlock)
	be.PutUint32(b[148:], bigPathsBlock)
	copy(b[rootAt:], record("\x00", dirBlock*block, int64(dirSize), flagDir))
	for at := datesAt; at < structureAt; at += dateSize {
		copy(b[at:], "0000000000000000") // not given
	}
	b[structureAt] = 1
}

// pathTable lists the one directory, which is its own parent.
func pathTable(order binary.AppendByteOrder) []byte {
	return append(order.AppendUint16(order.AppendUint32([]byte{1, 0}, dirBlock), 1), 0, 0)
}

func record(name string, offset, size int64, flags byte) []byte {
	date := []byte{80, 1, 1, 0, 0, 0, 0}
	r := slices.Concat([]byte{0, 0}, both32(offset/block), both32(size), date, []byte{flags, 0, 0}, both16(1), []byte{byte(len(name))}, []byte(name))
	r = append(r, make([]byte, len(r)%2)...)
	r[0] = byte(len(r))
	return r
}

// directory encodes the root directory. A file of 4 GiB or more gets a record for each of its extents.
func directory(files []File) []byte {
	own := func(size int) []byte {
		return append(record("\x00", dirBlock*block, int64(size), flagDir), record("\x01", dirBlock*block, int64(size), flagDir)...)
	}
	listing := own(0)
	fill := func() { listing = append(listing, make([]byte, -len(listing)&(block-1))...) }
	add := func(r []byte) {
		if len(listing)%block+len(r) > block {
			fill()
		}
		listing = append(listing, r...)
	}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b File) int { return strings.Compare(a.Name, b.Name) }) {
		at := f.Offset
		for ; f.End()-at > maxExtent; at += maxExtent {
			add(record(f.Name+";1", at, maxExtent, flagContinues))
		}
		add(record(f.Name+";1", at, f.End()-at, 0))
	}
	fill()
	copy(listing, own(len(listing)))
	return listing
}
