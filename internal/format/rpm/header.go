package rpm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
)

// A package file is a lead, a signature header padded to eight bytes, the main header, and the payload. Both headers
// are an index and a data area.
const (
	leadMagic   = "\xed\xab\xee\xdb"
	leadSize    = 96
	headerMagic = "\x8e\xad\xe8\x01\x00\x00\x00\x00"
	introSize   = 16
	entrySize   = 16

	// The largest real headers, with some 100,000 files, hold about 20 MiB.
	maxHeaderData    = 128 << 20
	maxHeaderEntries = 1<<16 - 1
)

type tag uint32

// Each header's first entry marks the region that it spans.
const (
	tagLegacyRegion    tag = 61
	tagSignatureRegion tag = 62
	tagMainRegion      tag = 63
	lowestValueTag     tag = 100
)

type valueType uint32

const (
	typeChar valueType = 1 + iota
	typeInt8
	typeInt16
	typeInt32
	typeInt64
	typeString
	typeBinary
	typeStrings
	typeTranslated
)

// header is a parsed RPM header, whose entries have all been bounds-checked.
type header struct {
	raw    []byte
	values map[tag]value
}

type value struct {
	kind valueType
	data []byte
}

type indexEntry struct {
	tag           tag
	kind          valueType
	offset, count int64
}

// readHeaders leaves r at the start of the payload.
func readHeaders(r io.Reader) (signatures, main header, err error) {
	var lead bytes.Buffer
	err = readExactly(&lead, r, leadSize)
	if start := lead.String(); len(start) >= len(leadMagic) && !strings.HasPrefix(start, leadMagic) {
		err = altered("it does not begin as an RPM package does")
	}
	if err != nil {
		return header{}, header{}, err
	}
	const signaturesInHeader = 5
	if major, style := lead.Bytes()[4], binary.BigEndian.Uint16(lead.Bytes()[78:]); major < 3 || major > 4 || style != signaturesInHeader {
		return header{}, header{}, altered("its lead names a format that rpm does not read")
	}
	if signatures, err = readHeader(r, tagSignatureRegion); err != nil {
		return header{}, header{}, err
	}
	if err := readExactly(io.Discard, r, int64(-len(signatures.raw)&7)); err != nil {
		return header{}, header{}, err
	}
	main, err = readHeader(r, tagMainRegion)
	return signatures, main, err
}

func readExactly(w io.Writer, r io.Reader, n int64) error {
	_, err := io.CopyN(w, r, n)
	if errors.Is(err, io.EOF) {
		return altered("it ends before its headers do")
	}
	return err
}

func readHeader(r io.Reader, region tag) (header, error) {
	// The buffer grows as bytes arrive, so that a false size cannot force a large allocation.
	var raw bytes.Buffer
	if err := readExactly(&raw, r, introSize); err != nil {
		return header{}, err
	}
	intro := raw.Bytes()
	entries, size := int64(binary.BigEndian.Uint32(intro[8:])), int64(binary.BigEndian.Uint32(intro[12:]))
	if string(intro[:8]) != headerMagic || entries == 0 {
		return header{}, altered("a header is missing")
	}
	if entries > maxHeaderEntries || size > maxHeaderData {
		return header{}, altered("a header claims %d entries and %d bytes, past the limits of %d and %d MiB",
			entries, size, maxHeaderEntries, maxHeaderData>>20)
	}
	if err := readExactly(&raw, r, entries*entrySize+size); err != nil {
		return header{}, err
	}
	h := header{raw: raw.Bytes(), values: map[tag]value{}}
	index, data := h.raw[introSize:][:entries*entrySize], h.raw[introSize+entries*entrySize:]
	if !validRegion(region, index, data) {
		return header{}, altered("a header's region is malformed")
	}
	// As in rpm, values may not overlap, which also keeps this loop linear.
	var end int64
	regionAt := parseEntry(index).offset
	for index = index[entrySize:]; len(index) > 0; index = index[entrySize:] {
		entry := parseEntry(index)
		content, ok := entry.content(data)
		overlaps := entry.offset < end
		end = entry.offset + int64(len(content))
		if !ok || entry.tag < lowestValueTag || overlaps || end > regionAt && entry.offset < regionAt+entrySize {
			return header{}, altered("header entry %d is malformed", entry.tag)
		}
		if _, repeated := h.values[entry.tag]; !repeated {
			h.values[entry.tag] = value{entry.kind, content}
		}
	}
	return h, nil
}

func parseEntry(b []byte) indexEntry {
	word := binary.BigEndian.Uint32
	return indexEntry{tag(word(b)), valueType(word(b[4:])), int64(int32(word(b[8:]))), int64(word(b[12:]))}
}

// validRegion checks the first index entry. Its value is a trailer entry, whose negative offset spans the index.
func validRegion(region tag, index, data []byte) bool {
	first := parseEntry(index)
	content, ok := first.content(data)
	if !ok || first.tag != region || first.kind != typeBinary || first.count != entrySize {
		return false
	}
	last := parseEntry(content)
	return (last.tag == region || last.tag == tagLegacyRegion) && last.kind == typeBinary && last.count == entrySize &&
		last.offset < 0 && last.offset%entrySize == 0 && -last.offset <= int64(len(index))
}

func (e indexEntry) content(data []byte) ([]byte, bool) {
	if e.offset < 0 || e.offset > int64(len(data)) || e.count == 0 {
		return nil, false
	}
	data = data[e.offset:]
	width := int64(1)
	switch e.kind {
	case typeChar, typeInt8, typeBinary:
	case typeInt16, typeInt32, typeInt64:
		width <<= e.kind - typeInt8
	case typeString, typeStrings, typeTranslated:
		size := 0
		for range e.count {
			n := bytes.IndexByte(data[size:], 0)
			if n < 0 {
				return nil, false
			}
			size += n + 1
		}
		return data[:size], e.kind != typeString || e.count == 1
	default:
		return nil, false
	}
	if e.offset%width != 0 || e.count*width > int64(len(data)) {
		return nil, false
	}
	return data[:e.count*width], true
}

func (h header) has(t tag) bool {
	_, ok := h.values[t]
	return ok
}

// length returns how many strings texts would return, without allocating them.
func (h header) length(t tag) int { return bytes.Count(h.values[t].data, []byte{0}) }

// texts, text and numbers return zero values for a tag that is absent or has another type.
func (h header) texts(t tag) []string {
	v := h.values[t]
	if v.kind != typeStrings {
		return nil
	}
	return strings.Split(string(v.data[:len(v.data)-1]), "\x00")
}

func (h header) text(t tag) string {
	v := h.values[t]
	if v.kind != typeString && v.kind != typeStrings && v.kind != typeTranslated {
		return ""
	}
	first, _, _ := bytes.Cut(v.data, []byte{0})
	return string(first)
}

func (h header) numbers(t tag) []uint32 { return integers[uint32](h, t, typeInt32) }

func integers[T uint16 | uint32](h header, t tag, kind valueType) []T {
	v := h.values[t]
	if v.kind != kind {
		return nil
	}
	numbers := make([]T, len(v.data)/binary.Size(T(0)))
	_, _ = binary.Decode(v.data, binary.BigEndian, numbers) // fails only if the data is too short
	return numbers
}
