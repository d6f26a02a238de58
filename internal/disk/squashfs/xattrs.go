package squashfs

import (
	"maps"
	"slices"
	"strings"
)

// The format stores an xattr's prefix as its index in xattrPrefixes.
var xattrPrefixes = []string{"user.", "trusted.", "security."}

func splitXattr(name string) (prefix uint16, rest string, ok bool) {
	for i, text := range xattrPrefixes {
		if rest, ok := strings.CutPrefix(name, text); ok && rest != "" {
			return uint16(i), rest, true
		}
	}
	return 0, "", false
}

// xattrTable stores each distinct set of xattrs once.
type xattrTable struct {
	pairs, sets metadata
	known       map[string]uint32
}

// add returns the index of a set of xattrs, or none if the format can store none of them.
func (t *xattrTable) add(xattrs map[string]string) uint32 {
	var pairs record
	var count, size uint32
	for _, name := range slices.Sorted(maps.Keys(xattrs)) {
		if prefix, rest, ok := splitXattr(name); ok {
			value := xattrs[name]
			pairs = pairs.u16(prefix, uint16(len(rest))).text(rest).u32(uint32(len(value))).text(value)
			count, size = count+1, size+uint32(len(name)+1+len(value))
		}
	}
	if count == 0 {
		return none
	}
	number, ok := t.known[string(pairs)]
	if !ok {
		number = uint32(len(t.known))
		t.known[string(pairs)] = number
		t.sets.put(record{}.u64(t.pairs.next().reference()).u32(count, size))
		t.pairs.put(pairs)
	}
	return number
}

// writeTo returns the table's offset for the superblock. It omits an empty table, which the kernel would reject.
func (t *xattrTable) writeTo(out *output) uint64 {
	if len(t.known) == 0 {
		return noTable
	}
	pairs := t.pairs.writeTo(out)
	return t.sets.writeIndexed(out, record{}.u64(pairs).u32(uint32(len(t.known)), 0))
}
