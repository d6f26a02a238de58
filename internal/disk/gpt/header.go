package gpt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"slices"
)

// go-diskfs writes a new table, but this file reads and updates one, because the library allocates whatever size a
// header asks for, and looks for the backup only at the very end of the device.

// Offsets in a header, and in an entry.
const (
	headerSize  = 12
	headerCRC   = 16
	ownLBA      = 24
	otherLBA    = 32
	firstUsable = 40
	lastUsable  = 48
	diskGUID    = 56
	entriesLBA  = 72
	entryCount  = 80
	entrySize   = 84
	entriesCRC  = 88
	headerEnd   = 92

	entryGUID  = 16
	entryFirst = 32
	entryLast  = 40
	entryLabel = 56
	entryEnd   = 128
)

const (
	maxEntriesSize = 1 << 20
	// maxLBA keeps every offset within an int64.
	maxLBA = 1 << 50
)

var le = binary.LittleEndian

// gptCopy is the primary or the backup GPT, in whole sectors. entries is nil if they are damaged.
type gptCopy struct {
	sector          int64
	header, entries []byte
}

func lba(b []byte) int64 { return int64(min(le.Uint64(b), maxLBA)) }

func (g *gptCopy) primary() bool { return lba(g.header[ownLBA:]) == 1 }

func (g *gptCopy) backupLBA() int64 { return max(lba(g.header[ownLBA:]), lba(g.header[otherLBA:])) }

func (g *gptCopy) entriesSize() uint64 {
	return uint64(le.Uint32(g.header[entryCount:])) * uint64(le.Uint32(g.header[entrySize:]))
}

// inUse yields each entry that has a partition type, with its partition number.
func (g *gptCopy) inUse() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		number := 0
		for e := range slices.Chunk(g.entries[:g.entriesSize()], int(le.Uint32(g.header[entrySize:]))) {
			number++
			if [16]byte(e) != [16]byte{} && !yield(number, e) {
				return
			}
		}
	}
}

func findGPT(r io.ReaderAt, size int64) (*gptCopy, error) {
	// Prefer a valid primary of either sector size to any backup, which may be left from an earlier use of the drive.
	var places [][2]int64
	for _, sector := range []int64{512, 4096} {
		g, err := readCopy(r, size, sector, 1)
		switch {
		case err != nil:
			return nil, err
		case g != nil && g.entries != nil:
			return g, nil
		case g != nil:
			places = slices.Insert(places, 0, [2]int64{sector, g.backupLBA()})
		}
		places = append(places, [2]int64{sector, size/sector - 1})
	}
	for _, place := range places {
		if g, err := readCopy(r, size, place[0], place[1]); err != nil || g != nil && g.entries != nil {
			return g, err
		}
	}
	return nil, fmt.Errorf("%w: it has no valid GPT", ErrForeign)
}

// readCopy returns nil if there is no valid header at the LBA at.
func readCopy(r io.ReaderAt, size, sector, at int64) (*gptCopy, error) {
	if at < 1 || at >= size/sector {
		return nil, nil
	}
	h := make([]byte, sector)
	if err := readAt(r, h, at*sector); err != nil {
		return nil, err
	}
	g := &gptCopy{sector: sector, header: h}
	if n := int64(le.Uint32(h[headerSize:])); !bytes.HasPrefix(h, []byte("EFI PART")) || n < headerEnd || n > sector ||
		checksum(h) != le.Uint32(h[headerCRC:]) || lba(h[ownLBA:]) != at ||
		le.Uint32(h[entrySize:]) < entryEnd || g.entriesSize() == 0 || g.entriesSize() > maxEntriesSize {
		return nil, nil
	}
	sectors := (int64(g.entriesSize()) + sector - 1) / sector
	start, first, last := lba(h[entriesLBA:]), lba(h[firstUsable:]), lba(h[lastUsable:])
	if first < 2+sectors || last < first || last+sectors >= g.backupLBA() {
		return nil, nil
	}
	if start < 2 || start+sectors > size/sector {
		return g, nil
	}
	entries := make([]byte, sectors*sector)
	if err := readAt(r, entries, start*sector); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(entries[:g.entriesSize()]) == le.Uint32(h[entriesCRC:]) {
		g.entries = entries
	}
	return g, nil
}

func checksum(header []byte) uint32 {
	h := slices.Clone(header[:le.Uint32(header[headerSize:])])
	clear(h[headerCRC : headerCRC+4])
	return crc32.ChecksumIEEE(h)
}

// encode returns the primary and the backup GPT for a disk whose last sector is end.
func (g *gptCopy) encode(end int64) (primary, backup []byte) {
	backupEntries := end - int64(len(g.entries))/g.sector
	header := func(own, other, entries int64) []byte {
		h := slices.Clone(g.header)
		le.PutUint64(h[ownLBA:], uint64(own))
		le.PutUint64(h[otherLBA:], uint64(other))
		le.PutUint64(h[lastUsable:], uint64(backupEntries-1))
		le.PutUint64(h[entriesLBA:], uint64(entries))
		le.PutUint32(h[entriesCRC:], crc32.ChecksumIEEE(g.entries[:g.entriesSize()]))
		le.PutUint32(h[headerCRC:], checksum(h))
		return h
	}
	return slices.Concat(header(1, end, 2), g.entries), slices.Concat(g.entries, header(end, 1, backupEntries))
}

// protect makes mbr a protective MBR for a disk whose last sector is end. It keeps a boot flag or a hybrid MBR, which
// someone may have set because their firmware needs it.
func protect(mbr []byte, end int64) {
	if mbr[510] != 0x55 || mbr[511] != 0xaa {
		clear(mbr)
		copy(mbr[446:], []byte{0, 0, 2, 0, 0xee, 0xff, 0xff, 0xff, 1, 0, 0, 0})
		mbr[510], mbr[511] = 0x55, 0xaa
	}
	if mbr[450] == 0xee && [48]byte(mbr[462:]) == [48]byte{} {
		le.PutUint32(mbr[458:], uint32(min(end, math.MaxUint32)))
	}
}

func readAt(r io.ReaderAt, p []byte, offset int64) error {
	n, err := r.ReadAt(p, offset)
	if n == len(p) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("reading the disk at byte %d: %w", offset, err)
}
