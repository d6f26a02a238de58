package patch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"

	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Packing says how a span is stored.
type Packing string

// The ways in which a span is stored. A Hole is zeros that are not stored at all.
const (
	Stored Packing = ""
	Gzip   Packing = "gzip"
	Zstd   Packing = "zstd"
	Hole   Packing = "hole"
)

// Span is Length bytes of a source, from Offset on, which unpack to Size bytes.
type Span struct {
	Offset  int64   `json:"offset,omitempty"`
	Length  int64   `json:"length,omitempty"`
	Packing Packing `json:"packing,omitempty"`
	Size    int64   `json:"size"`
}

// Unpack returns a reader of what packed holds.
func (p Packing) Unpack(packed io.Reader) (io.ReadCloser, error) {
	suffix, known := map[Packing]string{Stored: "", Gzip: ".gz", Zstd: ".zst"}[p]
	switch {
	case p == Hole:
		return io.NopCloser(zeros{}), nil
	case !known:
		return nil, fmt.Errorf("the packing %.40q is unknown", p)
	}
	return archive.DecompressWithin(packed, suffix, rke2.MaxWindow)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// inPlace reports whether the spans can be read where they are.
func inPlace(spans []Span) bool {
	return len(spans) == 1 && spans[0].Packing == Stored && spans[0].Size == spans[0].Length
}

// unpack returns the content of the spans of from, which it adds to space.
func unpack(ctx context.Context, from io.ReaderAt, spans []Span, space *scratch.File) (*io.SectionReader, error) {
	if inPlace(spans) {
		return io.NewSectionReader(from, spans[0].Offset, spans[0].Length), nil
	}
	start := space.Size()
	for _, span := range spans {
		plain, err := span.Packing.Unpack(io.NewSectionReader(from, span.Offset, span.Length))
		if err == nil {
			_, err = io.CopyN(space, stream.Reader(ctx, plain), span.Size)
			_ = plain.Close()
		}
		if _, ofFile := errors.AsType[*fs.PathError](err); ofFile || err != nil && ctx.Err() != nil {
			return nil, err
		} else if err != nil {
			return nil, Damaged(fmt.Errorf("unpacking the old content: %w", err))
		}
		if span.Packing == Zstd && span.Size > rke2.MaxWindow {
			// Free this zstd window before the next span allocates its own.
			runtime.GC()
		}
	}
	return space.Since(start), nil
}

// Source is old content that the maker of a patch can read, together with the way in which a reader gets it.
type Source struct {
	Content *io.SectionReader

	held  *Held
	from  *Source
	spans []Span
}

// NewSource returns the Source of content that the reader has.
func NewSource(held Held, content io.ReaderAt) *Source {
	return &Source{Content: io.NewSectionReader(content, 0, held.Size), held: &held}
}

// Derive returns the Source that spans of s unpack to. The caller has unpacked them to content.
func (s *Source) Derive(content *io.SectionReader, spans ...Span) *Source {
	return &Source{Content: content, from: s, spans: spans}
}

// Unpack is Derive that unpacks the spans itself, into space.
func (s *Source) Unpack(ctx context.Context, space *scratch.File, spans ...Span) (*Source, error) {
	content, err := unpack(ctx, s.Content, spans, space)
	if err != nil {
		return nil, err
	}
	return s.Derive(content, spans...), nil
}

// Address returns the address, in a diff, of an offset in the diff's n'th source.
func Address(n int, offset int64) int64 { return int64(n)<<offsetBits | offset }

// Addressed reads the sources of a diff by Address.
type Addressed []*io.SectionReader

// ReadAt implements io.ReaderAt.
func (a Addressed) ReadAt(p []byte, address int64) (int, error) {
	n := address >> offsetBits
	if n < 0 || n >= int64(len(a)) {
		return 0, io.EOF
	}
	return a[n].ReadAt(p, address&(maxSize-1))
}
