package uki

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
)

var le = binary.LittleEndian

// Offsets in the COFF header, in the PE32+ optional header and in a section's header.
const (
	coffMachine, coffSections, coffSymbols, coffOptionalSize, coffSize = 0, 2, 8, 16, 20

	optData, optSectionAlign, optFileAlign, optImageSize, optHeadersSize = 8, 32, 36, 56, 60
	optChecksum, optDirectories, optSignature, optDebug                  = 64, 108, 144, 160

	secVirtualSize, secAddress, secRawSize, secRawOffset, secFlags, secSize = 8, 12, 16, 20, 36, 40

	pe32Plus     = 0x20b
	readOnlyData = 0x40000040
	// maxSections and maxAlign are the format's own limits.
	maxSections = 96
	maxAlign    = 64 << 10
)

var errNotEFI = errors.New("it is not a 64-bit EFI program")

func coffHeader(image []byte) (int, error) {
	if len(image) < 64 || string(image[:2]) != "MZ" {
		return 0, errNotEFI
	}
	at := int64(le.Uint32(image[0x3c:]))
	if at+4+coffSize > int64(len(image)) || string(image[at:at+4]) != "PE\x00\x00" {
		return 0, errNotEFI
	}
	return int(at) + 4, nil
}

// ArchOf returns the architecture of an EFI program, such as a kernel.
func ArchOf(image []byte) (rke2.Arch, error) {
	coff, err := coffHeader(image)
	if err != nil {
		return "", err
	}
	switch machine := le.Uint16(image[coff+coffMachine:]); machine {
	case 0x8664:
		return rke2.AMD64, nil
	case 0xaa64:
		return rke2.ARM64, nil
	default:
		return "", fmt.Errorf("it is for machine type %#x, neither amd64 nor arm64", machine)
	}
}

type section struct {
	name string
	data []byte
}

// layout holds the offsets and sizes in a PE file's headers.
type layout struct {
	coff, opt, table, count int
	fileAlign, sectionAlign int64
	// headers is the size of the headers in the file. In memory they must end before firstAddress.
	headers, firstAddress int64
	fileEnd, memoryEnd    int64
}

func field(b []byte, at int) int64 { return int64(le.Uint32(b[at:])) }

func setField(b []byte, at int, value int64) { le.PutUint32(b[at:], uint32(value)) }

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

func readLayout(stub []byte, adding []section) (layout, error) {
	coff, err := coffHeader(stub)
	if err != nil {
		return layout{}, err
	}
	l := layout{coff: coff, opt: coff + coffSize, count: int(le.Uint16(stub[coff+coffSections:])), firstAddress: math.MaxUint32}
	l.table = l.opt + int(le.Uint16(stub[coff+coffOptionalSize:]))
	end := l.table + l.count*secSize
	if l.table < l.opt+optSignature+8 || end > len(stub) || le.Uint16(stub[l.opt:]) != pe32Plus || field(stub, l.opt+optDirectories) < 5 {
		return layout{}, errNotEFI
	}
	l.fileAlign, l.sectionAlign = field(stub, l.opt+optFileAlign), field(stub, l.opt+optSectionAlign)
	l.headers, l.memoryEnd = field(stub, l.opt+optHeadersSize), field(stub, l.opt+optImageSize)
	if min(l.fileAlign, l.sectionAlign) < 1 || max(l.fileAlign, l.sectionAlign) > maxAlign ||
		l.count == 0 || l.count+len(adding) > maxSections || l.headers < int64(end) {
		return layout{}, errors.New("its headers are damaged")
	}
	l.fileEnd = l.headers
	for header := range slices.Chunk(stub[l.table:end], secSize) {
		name := string(bytes.TrimRight(header[:8], "\x00"))
		if slices.ContainsFunc(adding, func(s section) bool { return s.name == name }) {
			return layout{}, fmt.Errorf("it has a section %s already", name)
		}
		if size := field(header, secRawSize); size > 0 {
			if field(header, secRawOffset) < l.headers {
				return layout{}, errors.New("its headers are damaged")
			}
			l.fileEnd = max(l.fileEnd, field(header, secRawOffset)+size)
		}
		l.firstAddress = min(l.firstAddress, field(header, secAddress))
		l.memoryEnd = max(l.memoryEnd, field(header, secAddress)+field(header, secVirtualSize))
	}
	if l.fileEnd > int64(len(stub)) {
		return layout{}, errors.New("it is cut short")
	}
	return l, nil
}

// appendSections returns stub with sections added. It drops what follows the last section: symbols and signatures.
func appendSections(stub []byte, sections []section) ([]byte, error) {
	l, err := readLayout(stub, sections)
	if err != nil {
		return nil, err
	}
	// If the section table is full, enlarge the headers and shift the sections in the file. Their addresses are fixed.
	var shift int64
	if need := int64(l.table + (l.count+len(sections))*secSize); need > l.headers {
		shift = roundUp(need-l.headers, l.fileAlign)
		if l.headers+shift > l.firstAddress {
			return nil, fmt.Errorf("its header has no room for %d more sections", len(sections))
		}
	}
	size := roundUp(l.fileEnd+shift, l.fileAlign)
	offset := size
	for _, s := range sections {
		size += roundUp(int64(len(s.data)), l.fileAlign)
	}
	if l.memoryEnd+size+maxSections*maxAlign > math.MaxUint32 {
		return nil, errors.New("with the kernel and the initrd it would pass 4 GiB")
	}
	out := make([]byte, size)
	copy(out, stub[:l.headers])
	copy(out[l.headers+shift:], stub[l.headers:l.fileEnd])
	for i := range l.count {
		if header := out[l.table+i*secSize:]; field(header, secRawSize) > 0 {
			setField(header, secRawOffset, field(header, secRawOffset)+shift)
		}
	}
	if shift > 0 && l.table >= l.opt+optDebug+8 {
		// Drop the debug directory, whose file offsets the shift has made wrong.
		le.PutUint64(out[l.opt+optDebug:], 0)
	}
	setField(out, l.opt+optData, field(out, l.opt+optData)+size-offset)
	// Old stubs align sections to 512 bytes, but firmware sets memory permissions per page.
	align := max(l.sectionAlign, 4096)
	address := roundUp(l.memoryEnd, align)
	for i, s := range sections {
		header := out[l.table+(l.count+i)*secSize:][:secSize]
		clear(header)
		copy(header, s.name)
		length := int64(len(s.data))
		setField(header, secVirtualSize, length)
		setField(header, secAddress, address)
		setField(header, secRawSize, roundUp(length, l.fileAlign))
		setField(header, secRawOffset, offset)
		setField(header, secFlags, readOnlyData)
		copy(out[offset:], s.data)
		offset += roundUp(length, l.fileAlign)
		address = roundUp(address+length, align)
	}
	le.PutUint16(out[l.coff+coffSections:], uint16(l.count+len(sections)))
	le.PutUint64(out[l.coff+coffSymbols:], 0)
	le.PutUint64(out[l.opt+optSignature:], 0)
	setField(out, l.opt+optChecksum, 0)
	setField(out, l.opt+optHeadersSize, l.headers+shift)
	setField(out, l.opt+optImageSize, address)
	return out, nil
}

// CutSignatures returns a copy of an EFI program without its table of signatures, and that table, which may be empty.
func CutSignatures(image []byte) (bare, table []byte, err error) {
	l, err := readLayout(image, nil)
	if err != nil {
		return nil, nil, err
	}
	start, size := field(image, l.opt+optSignature), field(image, l.opt+optSignature+4)
	if size == 0 {
		start = int64(len(image))
	}
	if start < l.fileEnd || start+size != int64(len(image)) {
		return nil, nil, errors.New("its signatures are not at its end")
	}
	bare = bytes.Clone(image[:start])
	le.PutUint64(bare[l.opt+optSignature:], 0)
	return bare, image[start:], nil
}
