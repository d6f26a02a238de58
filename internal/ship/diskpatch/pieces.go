package diskpatch

import (
	"bufio"
	"context"
	"debug/pe"
	"errors"
	"hash/maphash"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/disk/squashfs"
	"github.com/bundler/bundler/internal/ship/patcher"
)

// piece is a range of a root or a kernel image that is compressed apart from the rest.
type piece struct {
	offset, length int64
	// name is "" unless the piece is known to have a counterpart in every version.
	name string
	// spans unpack the piece, and encoder packs it again. Both are empty for a piece that is stored as it is.
	spans   []patch.Span
	encoder patch.Encoder
	// files has the sizes of the files in the piece, if it has several.
	files []int64

	id pieceID
}

// pieceID stands for a piece's stored bytes.
type pieceID struct {
	length int64
	hash   uint64
}

// cut returns pieces that cover a file exactly. What is neither a root nor a kernel image is one piece.
func cut(ctx context.Context, file *io.SectionReader, seed maphash.Seed) ([]piece, error) {
	file = stream.Section(ctx, file, file.Size())
	known, err := cutRoot(file)
	if errors.Is(err, squashfs.ErrForeign) {
		known, err = cutInitrd(file), nil
	}
	if err != nil {
		return nil, err
	}
	var pieces []piece
	var end int64
	for _, p := range known {
		pieces, end = append(pieces, piece{offset: end, length: p.offset - end}, p), p.offset+p.length
	}
	pieces = append(pieces, piece{offset: end, length: file.Size() - end, name: "end"})
	pieces[0].name = "start"
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.length == 0 })

	buffer := stream.Borrow()
	defer stream.Return(buffer)
	for i, p := range pieces {
		var hash maphash.Hash
		hash.SetSeed(seed)
		if _, err := io.CopyBuffer(&hash, p.stored(file), buffer[:]); err != nil {
			return nil, err
		}
		pieces[i].id = pieceID{p.length, hash.Sum64()}
	}
	return pieces, nil
}

func (p piece) stored(file io.ReaderAt) *io.SectionReader {
	return io.NewSectionReader(file, p.offset, p.length)
}

func cutRoot(root *io.SectionReader) (pieces []piece, _ error) {
	extents, err := squashfs.Survey(root)
	if err != nil {
		return nil, err
	}
	for _, e := range extents {
		p := pieceOf(e)
		// The add-ons' images are one large tar, of which most layers stay the same.
		var members []int64
		if p.encoder == "" && p.files == nil {
			if members, err = patcher.Split(p.stored(root)); err != nil {
				return nil, err
			}
		}
		if members == nil {
			pieces = append(pieces, p)
		}
		for _, size := range members {
			pieces, p.offset = append(pieces, piece{offset: p.offset, length: size}), p.offset+size
		}
	}
	return pieces, nil
}

func pieceOf(e squashfs.Extent) piece {
	p := piece{offset: e.Offset, length: e.Length, name: e.Table, files: e.Files}
	switch {
	case e.Table != "":
		p.encoder = patch.SquashTable
	case slices.ContainsFunc(e.Blocks, func(b squashfs.Block) bool { return b.Compressed }):
		p.encoder = patch.SquashData
	case slices.ContainsFunc(e.Blocks, func(b squashfs.Block) bool { return b.Length == 0 }):
		p.encoder = patch.SquashSparse
	default:
		return p
	}
	for _, b := range e.Blocks {
		span := patch.Span{Offset: b.Offset, Length: b.Length, Size: b.Size}
		if b.Compressed {
			span.Packing = patch.Zstd
		} else if b.Length == 0 {
			span.Packing = patch.Hole
		}
		p.spans = appendSpan(p.spans, span)
	}
	return p
}

// appendSpan joins runs of stored blocks and of holes, which keeps a patch's index small.
func appendSpan(spans []patch.Span, next patch.Span) []patch.Span {
	if len(spans) > 0 && next.Packing != patch.Zstd {
		if last := &spans[len(spans)-1]; last.Packing == next.Packing && last.Offset+last.Length == next.Offset {
			last.Length, last.Size = last.Length+next.Length, last.Size+next.Size
			return spans
		}
	}
	return append(spans, next)
}

// cutInitrd returns the microcode and the gzip members of a kernel image's initrd, as far as they can be read. One
// member holds bundler-node, and each other a module.
func cutInitrd(image *io.SectionReader) (pieces []piece) {
	program, err := pe.NewFile(image)
	if err != nil || program.Section(".initrd") == nil {
		return nil
	}
	section := program.Section(".initrd")
	start, end := int64(section.Offset), int64(section.Offset)+int64(section.Size)
	if length := kernel.MicrocodeLength(io.NewSectionReader(image, start, end-start)); length > 0 {
		pieces, start = append(pieces, piece{offset: start, length: length, name: "microcode"}), start+length
	}
	initrd := io.NewSectionReader(image, start, end-start)
	buffered := bufio.NewReader(initrd)
	var member gzip.Reader
	for offset := start; member.Reset(buffered) == nil; {
		member.Multistream(false)
		size, err := io.Copy(io.Discard, &member)
		if err != nil {
			break
		}
		read, _ := initrd.Seek(0, io.SeekCurrent)
		length := start + read - int64(buffered.Buffered()) - offset
		span := patch.Span{Offset: offset, Length: length, Packing: patch.Gzip, Size: size}
		pieces = append(pieces, piece{offset: offset, length: length, spans: []patch.Span{span}, encoder: patch.Initrd})
		offset += length
	}
	return pieces
}
