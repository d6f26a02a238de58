// Package flash copies a disk image to a drive or a file, and verifies the copy by reading it back.
package flash

import (
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Image is a raw disk or an installer, to be copied.
type Image struct {
	// Table is nil for an installer.
	Table      *gpt.Table
	Size       int64
	SectorSize int

	source io.ReaderAt
	esp    gpt.Range
	// head and tail hold the partition tables. body lists the ranges between them that must be copied.
	body       []gpt.Range
	head, tail gpt.Range
	patches    []patch // replace the source's bytes in the copy
	secrets    []gpt.Range
}

type patch struct {
	offset int64
	data   []byte
}

// ReadImage finds the parts of a raw disk of size bytes that must be copied. The copy gets the root in both slots. The
// source is never written to.
func ReadImage(source io.ReaderAt, size int64) (*Image, error) {
	table, err := gpt.Read(source, size)
	if err != nil {
		return nil, failure.Input.Mark(err)
	}
	if source, err = table.WithSecondRoot(source); err != nil {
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
	end = max(end, table.Size-Edge)
	return &Image{
		Table: table, Size: table.Size, SectorSize: table.SectorSize,
		source: source, esp: table.Partitions[bootspec.ESP].Range,
		head: between(0, start), body: within(used, between(start, end)), tail: between(end, table.Size),
	}, nil
}

// ReadInstaller is ReadImage for an installer ISO, which is copied whole. Any other file gives iso.ErrForeign.
func ReadInstaller(source io.ReaderAt, size int64) (*Image, error) {
	head, err := iso.ReadHead(source)
	if err != nil {
		return nil, err
	}
	if size < head.Size {
		return nil, failure.Input.Errorf("the ISO is cut short: it has %s of %s; copy it again", exactly(size), exactly(head.Size))
	}
	return &Image{
		Size: head.Size, SectorSize: iso.SectorSize,
		source: source, esp: head.Boot, head: between(0, iso.HeadSize), body: []gpt.Range{between(iso.HeadSize, head.Size)},
	}, nil
}

// ESP reads the image's EFI system partition.
func (img *Image) ESP() io.ReaderAt { return img.esp.Reader(img.source) }

// Personalise sets the content of bootspec.PersonalFile in later copies. The source does not change.
func (img *Image) Personalise(p bootspec.Personal) error {
	data, err := p.Encode()
	if err != nil {
		return failure.Input.Mark(err)
	}
	return img.fill(bootspec.PersonalFile, data, p.HasSecrets())
}

// Supply is Personalise for bootspec.SuppliesFile. secret says that data holds secrets.
func (img *Image) Supply(data []byte, secret bool) error {
	return img.fill(bootspec.SuppliesFile, data, secret)
}

// fill replaces the content of a file on the ESP. A later patch covers an earlier one.
func (img *Image) fill(name string, data []byte, secret bool) error {
	file, err := fat.Open(img.ESP(), name)
	if err == nil && file.Size != int64(len(data)) {
		err = fmt.Errorf("it has %d bytes, not %d", file.Size, len(data))
	}
	if err != nil {
		return failure.Input.Mark(fmt.Errorf("%s on the image's ESP cannot be filled in: %w; build the disk again", name, err))
	}
	for _, extent := range file.Extents {
		img.patches = append(img.patches, patch{img.esp.Offset + extent.Offset, data[:extent.Size]})
		data = data[extent.Size:]
		if secret {
			img.secrets = append(img.secrets, gpt.Range{Offset: img.esp.Offset + extent.Offset, Size: extent.Size})
		}
	}
	return nil
}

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

func between(start, end int64) gpt.Range {
	return gpt.Range{Offset: start, Size: end - start}
}

func within(ranges []gpt.Range, bounds gpt.Range) []gpt.Range {
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		ranges[i] = between(max(r.Offset, bounds.Offset), min(r.End(), bounds.End()))
	}
	return slices.DeleteFunc(ranges, func(r gpt.Range) bool { return r.Size <= 0 })
}

func total(ranges []gpt.Range) (size int64) {
	for _, r := range ranges {
		size += r.Size
	}
	return size
}
