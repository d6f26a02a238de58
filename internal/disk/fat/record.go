package fat

import (
	"bytes"
	"iter"
	"strings"
	"unicode/utf16"
)

// Linux and mtools set these bits in byte 12 of an entry to store a lower-case 8.3 name without a long name.
const lowerBase, lowerExtension = 0x08, 0x10

// record is a short entry and the long name before it, which together occupy listing[start:end].
type record struct {
	entry
	name       string
	short      shortName
	label      bool
	start, end int
}

func (r record) isDot() bool { return r.short[0] == '.' }

// records yields a directory's entries. It skips deleted slots and orphaned parts of long names.
func records(listing []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		var (
			long      []uint16
			part, sum byte
			start     int
		)
		for at := 0; at < len(listing) && listing[at] != 0; at += entrySize {
			switch e := listing[at : at+entrySize]; {
			case e[0] == deleted:
				part = 0
			case e[11]&0x3f == attrLongName:
				number := e[0] &^ lastPart
				if e[0]&lastPart != 0 && number <= 20 {
					long, part, sum, start = make([]uint16, int(number)*len(unitOffsets)), number+1, e[13], at
				}
				if number == 0 || number+1 != part || e[13] != sum {
					part = 0
					continue
				}
				part = number
				for i, at := range unitOffsets {
					long[int(number-1)*len(unitOffsets)+i] = le.Uint16(e[at:])
				}
			default:
				r := shortRecord(e, at)
				if part == 1 && sum == r.short.checksum() {
					r.name, _, _ = strings.Cut(string(utf16.Decode(long)), "\x00")
					r.start = start
				}
				if part = 0; !yield(r) {
					return
				}
			}
		}
	}
}

func shortRecord(e []byte, at int) record {
	shown := shortName(e)
	if e[12]&lowerBase != 0 {
		copy(shown[:8], bytes.ToLower(e[:8]))
	}
	if e[12]&lowerExtension != 0 {
		copy(shown[8:], bytes.ToLower(e[8:11]))
	}
	cluster := uint32(le.Uint16(e[20:]))<<16 | uint32(le.Uint16(e[26:]))
	return record{
		entry: entry{e[11]&attrDir != 0, cluster & clusterMask, int64(le.Uint32(e[28:]))},
		name:  shown.String(), short: shortName(e), label: e[11]&attrLabel != 0,
		start: at, end: at + entrySize,
	}
}

func lookUp(listing []byte, name string) (record, bool) {
	for r := range records(listing) {
		if !r.label && (strings.EqualFold(r.name, name) || strings.EqualFold(r.short.String(), name)) {
			return r, true
		}
	}
	return record{}, false
}
