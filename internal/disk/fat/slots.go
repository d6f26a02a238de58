package fat

import (
	"bytes"
	"fmt"
	"io/fs"
	"strings"
)

// atomicWrite is the largest write that every drive completes either fully or not at all.
const atomicWrite = 512

// slots encodes a new entry of f: the long name, if one is needed, and then a renamed copy of shortEntry.
func (f *directory) slots(name string, shortEntry []byte) ([]byte, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if _, found := lookUp(f.listing, name); found {
		return nil, fs.ErrExist
	}
	taken := map[string]bool{}
	for r := range records(f.listing) {
		taken[strings.ToUpper(r.name)], taken[r.short.String()] = true, true
	}
	short := shorten(name, func(name string) bool { return taken[name] }, new(int))
	slots := append(appendLongName(nil, name, short), shortEntry...)
	if len(slots) > atomicWrite {
		return nil, fmt.Errorf("a new name has at most %d characters", (atomicWrite/entrySize-1)*len(unitOffsets))
	}
	last := slots[len(slots)-entrySize:]
	copy(last, short[:])
	last[12] &^= lowerBase | lowerExtension
	return slots, nil
}

// firstFit finds size bytes of free slots that lie in one sector.
func firstFit(listing []byte, size int) (int, bool) {
	start := 0
	for at := 0; at < len(listing); at += entrySize {
		if at%atomicWrite == 0 {
			start = at
		}
		if listing[at] != 0 && listing[at] != deleted {
			start = at + entrySize
		} else if at+entrySize-start == size {
			return start, true
		}
	}
	return 0, false
}

func overlaid(listing []byte, at int, slots []byte) []byte {
	listing = bytes.Clone(listing)
	copy(listing[at:], slots)
	return listing
}

func markDeleted(listing []byte, start, end int) []byte {
	listing = bytes.Clone(listing)
	for at := start; at < end; at += entrySize {
		listing[at] = deleted
	}
	return listing
}

// tidied deletes orphaned parts of long names, and ends the listing after its last record. Firmware appends each new
// name, so the renames of boot counting would otherwise grow the directory forever.
func tidied(listing []byte) []byte {
	tidy, end := bytes.Clone(listing), 0
	for r := range records(listing) {
		for ; end < r.start; end += entrySize {
			tidy[end] = deleted
		}
		end = r.end
	}
	clear(tidy[end:])
	return tidy
}
