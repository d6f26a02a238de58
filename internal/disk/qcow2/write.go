// Package qcow2 converts between a raw disk and QEMU's image format.
package qcow2

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// Magic is how an image starts.
const Magic = "QFI\xfb"

const (
	maxSize = 256 << 40

	clusterBits = 16
	clusterSize = 1 << clusterBits
	// tableSpan is how many bytes of the disk one L2 table maps.
	tableSpan = clusterSize / 8 * clusterSize
	// A reference count has 1<<refcountOrder bits.
	refcountOrder  = 4
	countsPerBlock = clusterSize / 2

	flagCopied     = 1 << 63
	flagCompressed = 1 << 62
	flagZero       = 1
	offsetMask     = 1<<56 - 512
)

var be = binary.BigEndian

// header is the version 3 header. That of version 2 ends before Incompatible.
type header struct {
	Magic                               [4]byte
	Version                             uint32
	BackingOffset                       uint64
	BackingSize, ClusterBits            uint32
	Size                                uint64
	Encryption, L1Entries               uint32
	L1Offset, RefcountOffset            uint64
	RefcountClusters, Snapshots         uint32
	SnapshotsOffset                     uint64
	Incompatible, Compatible, Autoclear uint64
	RefcountOrder, Length               uint32
}

// Write converts a raw disk of up to 256 TiB to a version 3 image in dst, which must be empty. The result depends only
// on raw's content, and holes merely save time. Write changes raw's file offset.
func Write(ctx context.Context, dst io.WriterAt, raw *os.File) error {
	size, err := raw.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size == 0 || size%512 != 0 || size > maxSize {
		return fmt.Errorf("%s has %d bytes: a disk has whole sectors, and at most %s", raw.Name(), size, bytesize.Size(maxSize))
	}
	tables := divideUp(size, tableSpan)
	l1 := make([]byte, divideUp(tables*8, clusterSize)*clusterSize)
	w := &writer{dst: dst, end: clusterSize + int64(len(l1))}
	for i := range tables {
		entry, err := w.copySpan(ctx, raw, i*tableSpan, min((i+1)*tableSpan, size))
		if err != nil {
			return err
		}
		be.PutUint64(l1[i*8:], entry)
	}
	h := header{
		Magic: [4]byte([]byte(Magic)), Version: 3, ClusterBits: clusterBits, Size: uint64(size),
		L1Entries: uint32(tables), L1Offset: clusterSize, RefcountOrder: refcountOrder, Length: uint32(binary.Size(header{})),
	}
	if err := w.addRefcounts(&h); err != nil {
		return err
	}
	first := make([]byte, clusterSize)
	_, _ = binary.Encode(first, be, h) // the header always fits a cluster
	_, err = dst.WriteAt(append(first, l1...), 0)
	return err
}

type writer struct {
	dst            io.WriterAt
	end            int64
	cluster, zeros [clusterSize]byte
}

// add appends whole clusters and returns their offset.
func (w *writer) add(clusters []byte) (uint64, error) {
	offset := w.end
	w.end += int64(len(clusters))
	_, err := w.dst.WriteAt(clusters, offset)
	return uint64(offset), err
}

// copySpan copies the clusters that one L2 table maps, appends the table, and returns its L1 entry.
func (w *writer) copySpan(ctx context.Context, raw *os.File, start, end int64) (uint64, error) {
	var table []byte
	for at := nextData(raw, start); at < end; at = nextData(raw, at+clusterSize) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n := min(clusterSize, end-at)
		clear(w.cluster[n:])
		if _, err := raw.ReadAt(w.cluster[:n], at); err != nil {
			return 0, fmt.Errorf("reading %s: %w", raw.Name(), err)
		}
		if bytes.Equal(w.cluster[:], w.zeros[:]) {
			continue
		}
		offset, err := w.add(w.cluster[:])
		if err != nil {
			return 0, err
		}
		if table == nil {
			table = make([]byte, clusterSize)
		}
		be.PutUint64(table[(at-start)/clusterSize*8:], offset|flagCopied)
	}
	if table == nil {
		return 0, nil
	}
	offset, err := w.add(table)
	return offset | flagCopied, err
}

// nextData returns the offset of the first cluster, from at onwards, that is not known to be a hole.
func nextData(raw *os.File, at int64) int64 {
	next, err := raw.Seek(at, unix.SEEK_DATA)
	switch {
	case errors.Is(err, unix.ENXIO):
		return maxSize
	case err != nil:
		return at
	}
	return max(at, next-next%clusterSize)
}

// addRefcounts appends a reference count of 1 for every cluster, including the clusters that hold the counts.
func (w *writer) addRefcounts(h *header) error {
	var blocks, tableClusters, total int64
	for used := w.end / clusterSize; total != used+blocks+tableClusters; {
		total = used + blocks + tableClusters
		blocks = divideUp(total, countsPerBlock)
		tableClusters = divideUp(blocks*8, clusterSize)
	}
	table, block := make([]byte, tableClusters*clusterSize), bytes.Repeat([]byte{0, 1}, countsPerBlock)
	for i := range blocks {
		clear(block[2*min(total-i*countsPerBlock, countsPerBlock):])
		offset, err := w.add(block)
		if err != nil {
			return err
		}
		be.PutUint64(table[i*8:], offset)
	}
	offset, err := w.add(table)
	h.RefcountOffset, h.RefcountClusters = offset, uint32(tableClusters)
	return err
}

func divideUp(n, by int64) int64 { return (n + by - 1) / by }
