// Package flash copies a disk image onto a disk or into a file, and proves the copy.
package flash

import (
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/bootspec"
	"github.com/bundler/bundler/internal/diskimage"
	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/fat"
)

// Image is a raw disk to be copied.
type Image struct {
	Table *diskimage.Table

	source io.ReaderAt
	// body is what matters between the two copies of the GPT, which are head and tail.
	body       []diskimage.Range
	head, tail diskimage.Range
	patches    []patch
	secret     bool
}

// patch is what this copy has in place of the source's bytes.
type patch struct {
	offset int64
	data   []byte
}

// ReadImage finds what must be copied of a raw disk of size bytes. The source is never written to.
func ReadImage(source io.ReaderAt, size int64) (*Image, error) {
	table, err := diskimage.Read(source, size)
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	used, err := table.Used(source)
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	start, end := table.Size, int64(0)
	for _, p := range table.Partitions {
		start, end = min(start, p.Offset), max(end, p.End())
	}
	// An image that was enlarged has a gap before its backup GPT.
	end = max(end, table.Size-edge)
	img := &Image{Table: table, source: source, head: between(0, start), tail: between(end, table.Size)}
	img.body = within(used, between(start, end))
	return img, nil
}

// ReadFile returns a file of the image's ESP, unless it is longer than limit.
func (img *Image) ReadFile(path string, limit int64) ([]byte, error) {
	file, err := fat.Open(img.Table.Partitions[bootspec.ESP].Reader(img.source), path)
	if err != nil {
		return nil, err
	}
	return file.Bytes(limit)
}

// Personalise sets what copies get as their bootspec.PersonalFile.
func (img *Image) Personalise(p bootspec.Personal) error {
	data, err := p.Encode()
	if err != nil {
		return failure.Input.Mark(err)
	}
	esp := img.Table.Partitions[bootspec.ESP]
	file, err := fat.Open(esp.Reader(img.source), bootspec.PersonalFile)
	if err == nil && file.Size != int64(len(data)) {
		err = fmt.Errorf("it has %d bytes, not %d", file.Size, len(data))
	}
	if err != nil {
		return failure.Input.Mark(fmt.Errorf("%s on the image's ESP cannot be filled in: %w; build the disk again", bootspec.PersonalFile, err))
	}
	img.patches, img.secret = nil, p.Token != ""
	for _, extent := range file.Extents {
		img.patches = append(img.patches, patch{esp.Offset + extent.Offset, data[:extent.Size]})
		data = data[extent.Size:]
	}
	return nil
}

// read fills p as the copy must have it.
func (img *Image) read(p []byte, offset int64) error {
	if n, err := img.source.ReadAt(p, offset); n < len(p) {
		return fmt.Errorf("reading the image: %w", err)
	}
	for _, patch := range img.patches {
		if at := patch.offset - offset; at < int64(len(p)) && -at < int64(len(patch.data)) {
			copy(p[max(at, 0):], patch.data[max(-at, 0):])
		}
	}
	return nil
}

func between(start, end int64) diskimage.Range {
	return diskimage.Range{Offset: start, Size: end - start}
}

// within returns the parts of ranges that lie inside bounds.
func within(ranges []diskimage.Range, bounds diskimage.Range) []diskimage.Range {
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		ranges[i] = between(max(r.Offset, bounds.Offset), min(r.End(), bounds.End()))
	}
	return slices.DeleteFunc(ranges, func(r diskimage.Range) bool { return r.Size <= 0 })
}

func total(ranges []diskimage.Range) (size int64) {
	for _, r := range ranges {
		size += r.Size
	}
	return size
}
