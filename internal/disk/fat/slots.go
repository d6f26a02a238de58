package fat

import (
	"bytes"
	"fmt"
	"io/fs"
	"strings"
)

// atom is the most that every drive writes wholly or not at all.
const atom = 512

// slots returns the long name, if one is needed, and a copy of the short entry that goes with it.
func (f *folder) slots(name string, shortEntry []byte) ([]byte, error) {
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
	if len(slots) > atom {
		return nil, fmt.Errorf("a new name has at most %d characters", (atom/entrySize-1)*len(unitOffsets))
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
		if at%atom == 0 {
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

func without(listing []byte, start, end int) []byte {
	listing = bytes.Clone(listing)
	for at := start; at < end; at += entrySize {
		listing[at] = deleted
	}
	return listing
}

// tidied deletes stray parts of long names, and ends the listing after its last record.
// Firmware puts a new name at the end, so its renames would otherwise grow the folder for ever.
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
