package patcher

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/archive"
)

const (
	// minContainer is the least size of a file that is looked into, or that is apart from its tar header.
	minContainer = 16 << 10
	// maxNesting is enough for a compressed file, in a compressed layer, in a compressed archive.
	maxNesting = 5
)

// form says whether content is a tar, or compressed, or neither.
type form struct {
	tar     bool
	packing patch.Packing
}

func formOf(content *io.SectionReader, depth int) (form, error) {
	if content.Size() < minContainer || depth > maxNesting {
		return form{}, nil
	}
	var start [512]byte
	if _, err := content.ReadAt(start[:], 0); err != nil {
		return form{}, err
	}
	packing := map[string]patch.Packing{".gz": patch.Gzip, ".zst": patch.Zstd}[archive.Suffix(start[:10])]
	return form{packing: packing, tar: packing == patch.Stored && bytes.HasPrefix(start[257:], []byte("ustar"))}, nil
}

// part is a range of a tar: the content of a large file, a small file with the headers before it, or only headers.
type part struct {
	offset, size int64
	name         string
	isFile       bool
}

// parts cuts a tar into ranges that cover it exactly. Whatever cannot be read as a member stays in the last one.
func parts(content *io.SectionReader) iter.Seq[part] {
	return func(yield func(part) bool) {
		r := io.NewSectionReader(content, 0, content.Size())
		members := tar.NewReader(r)
		var done int64
		upTo := func(end int64, name string, isFile bool) bool {
			p := part{offset: done, size: end - done, name: name, isFile: isFile}
			done = end
			return p.size == 0 || yield(p)
		}
		for {
			header, err := members.Next()
			if err != nil {
				break
			}
			start, _ := r.Seek(0, io.SeekCurrent)
			// A sparse file claims more bytes than it stores, and may so seem to reach over later members.
			if header.Typeflag != tar.TypeReg || start < done || header.Size > r.Size()-start {
				continue
			}
			large := header.Size >= minContainer
			if large && !upTo(start, "", false) || !upTo(start+header.Size, path.Clean(header.Name), large) {
				return
			}
		}
		upTo(r.Size(), "", false)
	}
}

// unpack adds what packed holds to space. It returns nil and no error if the stream is not what it seemed, or if it
// grows further than a node would allow.
func unpack(ctx context.Context, packed *io.SectionReader, packing patch.Packing, space *scratch.File) (*io.SectionReader, error) {
	start, limit := space.Size(), packed.Size()*patch.MaxRatio/2
	var plain *io.SectionReader
	r, err := packing.Unpack(io.NewSectionReader(packed, 0, packed.Size()))
	if err == nil {
		defer r.Close()
		plain, err = space.Add(stream.Reader(ctx, io.LimitReader(r, limit)))
	}
	if _, ofFile := errors.AsType[*fs.PathError](err); ofFile {
		return nil, err
	}
	if err != nil || plain.Size() == limit {
		space.Rewind(start)
		return nil, ctx.Err()
	}
	return plain, nil
}

// framing is how a compressed stream may be made again: the bytes from start to end by one of encoders, and those
// around them as they are.
type framing struct {
	start, end int64
	encoders   []patch.Encoder
}

func framingOf(packed *io.SectionReader, packing patch.Packing) (framing, error) {
	if packing == patch.Zstd {
		return framing{end: packed.Size(), encoders: []patch.Encoder{patch.Archive}}, nil
	}
	const trailer = 8
	counted := io.NewSectionReader(packed, 0, packed.Size())
	buffered := bufio.NewReader(counted)
	if _, err := gzip.NewReader(buffered); err != nil {
		return framing{}, err
	}
	read, err := counted.Seek(0, io.SeekCurrent)
	f := framing{start: read - int64(buffered.Buffered()), end: packed.Size() - trailer}
	// The usual levels come first. A wrong one fails within its first block.
	for _, level := range []int{6, 1, 9, 5, 7, 8, 4, 3, 2} {
		f.encoders = append(f.encoders, patch.Deflate(level))
	}
	return f, err
}

// reproduces reports whether the encoder makes exactly packed of plain.
func reproduces(ctx context.Context, e patch.Encoder, plain, packed *io.SectionReader) (bool, error) {
	want := newComparer(packed)
	return want.verdict(e.Encode(want, func(w io.Writer) error {
		_, err := io.Copy(w, stream.Section(ctx, plain, plain.Size()))
		return err
	}))
}

var errDiffers = errors.New("the content differs")

// comparer is a writer that fails at the first piece that differs from what it expects.
type comparer struct {
	want   *io.SectionReader
	done   int64
	buffer []byte
}

func newComparer(want *io.SectionReader) *comparer { return &comparer{want: want} }

func (c *comparer) Write(p []byte) (int, error) {
	if int64(len(p)) > c.want.Size()-c.done {
		return 0, errDiffers
	}
	expected, err := readAt(&c.buffer, c.want, c.done, int64(len(p)))
	if err != nil {
		return 0, err
	}
	if !bytes.Equal(p, expected) {
		return 0, errDiffers
	}
	c.done += int64(len(p))
	return len(p), nil
}

// verdict takes the error of whatever wrote to c, and reports whether that wrote all that was expected.
func (c *comparer) verdict(err error) (bool, error) {
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil && c.done == c.want.Size(), err
}

// readAt reads size bytes into buffer, which it replaces if that is too small.
func readAt(buffer *[]byte, r io.ReaderAt, offset, size int64) ([]byte, error) {
	if int64(cap(*buffer)) < size {
		*buffer = make([]byte, size+size/4)
	}
	data := (*buffer)[:size]
	if n, err := r.ReadAt(data, offset); n < len(data) {
		return nil, err
	}
	return data, nil
}
