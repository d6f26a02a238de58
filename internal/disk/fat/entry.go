package fat

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
)

const (
	entrySize = 32
	maxName   = 255

	attrLabel    = 0x08
	attrDir      = 0x10
	attrArchive  = 0x20
	attrLongName = 0x0f

	deleted  = 0xe5
	lastPart = 0x40
	firstDay = 1<<5 | 1 // 1 January 1980, the date of every entry
)

// unitOffsets are where one entry of a long name stores its 13 UTF-16 code units.
var unitOffsets = [...]int{1, 3, 5, 7, 9, 14, 16, 18, 20, 22, 24, 28, 30}

type entry struct {
	isDir   bool
	cluster uint32
	size    int64
}

// shortName is eight bytes of name and three of extension, padded with spaces.
type shortName [11]byte

func pad(base, extension string) shortName {
	return shortName([]byte(fmt.Sprintf("%-8.8s%-3.3s", base, extension)))
}

func (s shortName) String() string {
	base, extension := bytes.TrimRight(s[:8], " "), bytes.TrimRight(s[8:], " ")
	if len(extension) == 0 {
		return string(base)
	}
	return string(base) + "." + string(extension)
}

func (s shortName) checksum() (sum byte) {
	for _, c := range s {
		sum = sum<<7 + sum>>1 + c
	}
	return sum
}

func checkName(name string) error {
	switch {
	case len(utf16.Encode([]rune(name))) > maxName:
		return fmt.Errorf("a name on FAT has at most %d characters", maxName)
	case strings.ContainsAny(name, `"*:<>?\|`) || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }):
		return errors.New(`a name on FAT has no control character and none of "*:<>?\|`)
	case strings.TrimRight(name, ". ") != name:
		return errors.New("a name on FAT does not end in a dot or a space")
	}
	return nil
}

// shorten returns the 8.3 name: name in upper case if that fits, or else a numbered form such as LONGNA~1.EFI. taken
// reports whether the directory has an upper-case name already, and tail is the last number used.
func shorten(name string, taken func(string) bool, tail *int) shortName {
	plain := func(r rune) rune {
		switch {
		case r >= 'a' && r <= 'z':
			return r - 'a' + 'A'
		case r >= 'A' && r <= 'Z', r >= '0' && r <= '9', r == '-':
			return r
		}
		return '_'
	}
	base, extension := name, ""
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		base, extension = name[:dot], name[dot+1:]
	}
	base, extension = strings.Map(plain, base), strings.Map(plain, extension)
	if short := pad(base, extension); short.String() == strings.ToUpper(name) {
		return short
	}
	for {
		*tail++
		suffix := "~" + strconv.Itoa(*tail)
		if short := pad(base[:min(len(base), 8-len(suffix))]+suffix, extension); !taken(short.String()) {
			return short
		}
	}
}

func appendLongName(listing []byte, name string, short shortName) []byte {
	if name == short.String() {
		return listing
	}
	units := utf16.Encode([]rune(name))
	for filler := uint16(0); len(units)%len(unitOffsets) != 0; filler = 0xffff {
		units = append(units, filler)
	}
	for part, flag := len(units)/len(unitOffsets), byte(lastPart); part > 0; part, flag = part-1, 0 {
		e := [entrySize]byte{0: byte(part) | flag, 11: attrLongName, 13: short.checksum()}
		for i, at := range unitOffsets {
			le.PutUint16(e[at:], units[(part-1)*len(unitOffsets)+i])
		}
		listing = append(listing, e[:]...)
	}
	return listing
}

func appendEntry(listing []byte, name shortName, attributes byte, cluster uint32, size int) []byte {
	e := [entrySize]byte{11: attributes, 16: firstDay, 18: firstDay, 24: firstDay}
	copy(e[:], name[:])
	setContent(e[:], cluster, size)
	return append(listing, e[:]...)
}

// setContent stores a first cluster and a size in a short entry.
func setContent(e []byte, cluster uint32, size int) {
	le.PutUint16(e[20:], uint16(cluster>>16))
	le.PutUint16(e[26:], uint16(cluster))
	le.PutUint32(e[28:], uint32(size))
}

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
				part = 0
				if !yield(r) {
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
