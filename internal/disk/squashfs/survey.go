package squashfs

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// ErrForeign is wrapped by the error of Survey for an image that Write would not have made.
var ErrForeign = errors.New("it is not a root filesystem as bundler writes them")

// Extent is a run of an image's bytes that holds one file, one fragment block or one table.
type Extent struct {
	Offset, Length int64
	Blocks         []Block
	// Table names the table, and is "" for data.
	Table string
	// Files has the sizes of the small files that share a fragment block, in their order.
	Files []int64
}

// Block is Length bytes of an image, from Offset on, which stand for Size bytes of content. A hole has no Length.
type Block struct {
	Offset, Length, Size int64
	Compressed           bool
}

// Survey says where an image keeps its files, its fragment blocks and its three large tables. The extents are in order,
// and none is empty or overlaps another. It reads only tables, and takes memory in proportion to the blocks and files.
func Survey(image *io.SectionReader) ([]Extent, error) {
	var super superblock
	if err := binary.Read(io.NewSectionReader(image, 0, image.Size()), le, &super); err != nil {
		return nil, foreignAtEnd(err)
	}
	if super.Magic != magic || super.BlockSize != blockSize || super.Compressor != zstdID || max(super.Inodes, super.Fragments) > MaxEntries+1 {
		return nil, ErrForeign
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(blockSize))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	s := &surveyor{image: image, decoder: decoder, small: map[uint32][]int64{}}
	if err := s.readTables(super); err != nil {
		return nil, foreignAtEnd(err)
	}
	extents := slices.DeleteFunc(s.extents, func(e Extent) bool { return e.Length == 0 })
	slices.SortFunc(extents, func(a, b Extent) int { return cmp.Compare(a.Offset, b.Offset) })
	var end int64
	for _, e := range extents {
		if e.Offset < end || e.Length > image.Size()-e.Offset {
			return nil, fmt.Errorf("%w: its files overlap, or reach past its end", ErrForeign)
		}
		end = e.Offset + e.Length
	}
	return extents, nil
}

func foreignAtEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: a table ends early", ErrForeign)
	}
	return err
}

type surveyor struct {
	image   *io.SectionReader
	decoder *zstd.Decoder
	extents []Extent
	// small has the ends of the files in each fragment block.
	small map[uint32][]int64
}

func (s *surveyor) readTables(super superblock) error {
	// The superblock points at an index of the fragment table's blocks, which come just before it.
	fragments := super.FragmentTable
	if super.Fragments > 0 {
		if err := binary.Read(io.NewSectionReader(s.image, int64(super.FragmentTable), 8), le, &fragments); err != nil {
			return err
		}
	}
	return cmp.Or(
		s.readTable("inodes", super.InodeTable, super.DirTable, super.Inodes, s.readInode),
		s.readTable("directories", super.DirTable, fragments, 0, nil),
		s.readTable("fragments", fragments, super.FragmentTable, super.Fragments, s.readFragment))
}

// readTable calls read for each of a table's first count records.
func (s *surveyor) readTable(name string, start, end uint64, count uint32, read func(r *fields, number uint32)) error {
	if start > end || end > uint64(s.image.Size()) {
		return fmt.Errorf("%w: its table of %s is out of bounds", ErrForeign, name)
	}
	extent := Extent{Offset: int64(start), Length: int64(end - start), Table: name}
	table := &tableReader{stored: bufio.NewReader(io.NewSectionReader(s.image, extent.Offset, extent.Length)), offset: extent.Offset, decoder: s.decoder}
	r := &fields{r: table}
	for number := uint32(0); number < count && r.err == nil; number++ {
		read(r, number)
	}
	if r.err == nil {
		_, r.err = io.Copy(io.Discard, table)
	}
	extent.Blocks = table.blocks
	s.extents = append(s.extents, extent)
	return r.err
}

func (s *surveyor) readInode(r *fields, _ uint32) {
	form := kind(r.uint(2))
	r.skip(14)
	switch form {
	case kindFile:
		start, fragment, offset, size := r.uint(4), r.uint(4), r.uint(4), r.uint(4)
		s.readFile(r, start, size, uint32(fragment), offset)
	case kindFile + extended:
		start, size := r.uint(8), r.uint(8)
		r.skip(12)
		fragment, offset := r.uint(4), r.uint(4)
		r.skip(4)
		s.readFile(r, start, size, uint32(fragment), offset)
	default:
		r.skipInode(form)
	}
}

func (s *surveyor) readFile(r *fields, start, size int64, fragment uint32, offset int64) {
	if fragment != none {
		s.small[fragment] = append(s.small[fragment], offset+size)
		r.require(size > 0 && size < blockSize && offset+size <= blockSize)
		return
	}
	r.require(size >= 0 && size <= MaxContent && start >= 0 && start <= s.image.Size())
	file := Extent{Offset: start}
	for ; size > 0 && r.err == nil; size -= blockSize {
		block := r.block(start+file.Length, min(size, blockSize))
		file.Blocks, file.Length = append(file.Blocks, block), file.Length+block.Length
	}
	s.extents = append(s.extents, file)
}

func (s *surveyor) readFragment(r *fields, number uint32) {
	fragment := Extent{Offset: r.uint(8)}
	var size int64
	for _, end := range slices.Sorted(slices.Values(s.small[number])) {
		fragment.Files, size = append(fragment.Files, end-size), end
	}
	block := r.block(fragment.Offset, size)
	r.skip(4)
	fragment.Blocks, fragment.Length = []Block{block}, block.Length
	s.extents = append(s.extents, fragment)
}
