package patcher

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/stream"
)

const (
	// A file is compared maxPiece bytes at a time, with at most maxWindow old ones. That bounds the memory.
	maxPiece  = 128 << 20
	maxWindow = 192 << 20
	// A piece of minAlone bytes gets a diff of its own, which serves again if the piece does. Smaller ones share a diff,
	// and so compress together.
	minAlone = 1 << 20
)

// Script collects the steps of a recipe. Each method adds to the recipe's output.
type Script struct {
	maker *Maker
	ctx   context.Context
	steps []patch.Step
	open  *openDiff
}

// openDiff is the diff that the Maker's writer is at.
type openDiff struct {
	patch.Diff
	start   int64
	numbers map[*patch.Source]int
	sum     uint32
}

// Write notes what the diff must make.
func (d *openDiff) Write(p []byte) (int, error) {
	d.Size, d.sum = d.Size+int64(len(p)), crc32.Update(d.sum, crc32.IEEETable, p)
	return len(p), nil
}

func (d *openDiff) address(source *patch.Source, offset int64) int64 {
	if _, known := d.numbers[source]; !known {
		d.numbers[source], d.Reads = len(d.Reads), append(d.Reads, source)
	}
	return patch.Address(d.numbers[source], offset)
}

func (s *Script) diff() *openDiff {
	if s.open == nil {
		s.open = &openDiff{start: s.maker.diffs.Size(), numbers: map[*patch.Source]int{}}
	}
	return s.open
}

// endDiff applies the diff before it accepts it, since a mistake would otherwise be found only by a node.
func (s *Script) endDiff() error {
	d := s.open
	if d == nil {
		return nil
	}
	s.open = nil
	if err := s.maker.writer.Flush(); err != nil {
		return err
	}
	d.Data = s.maker.diffs.Since(d.start)
	var old patch.Addressed
	for _, source := range d.Reads {
		old = append(old, source.Content)
	}
	sum := crc32.NewIEEE()
	if err := s.maker.reader.Apply(sum, stream.Section(s.ctx, d.Data, d.Data.Size()), old, d.Size); err != nil {
		return fmt.Errorf("trying a diff: %w", err)
	}
	if sum.Sum32() != d.sum {
		return errors.New("a diff does not give back the content that it was made from; export without --patch, and report this")
	}
	s.steps = append(s.steps, patch.Step{Diff: &d.Diff})
	return nil
}

// Copy adds old bytes as they are. The Maker need not have learnt them.
func (s *Script) Copy(source *patch.Source, offset, size int64) error {
	d := s.diff()
	s.maker.writer.Copy(d.address(source, offset), size)
	_, err := io.CopyN(d, stream.Reader(s.ctx, io.NewSectionReader(source.Content, offset, size)), size)
	return err
}

// Content adds new content, and looks inside it if it is a tar or compressed.
func (s *Script) Content(content *io.SectionReader, name string) error {
	return s.content(content, name, 0)
}

func (s *Script) content(content *io.SectionReader, name string, depth int) error {
	old, unchanged, err := s.maker.library.same(s.ctx, content)
	if err != nil {
		return err
	}
	if unchanged {
		return s.Copy(old.source, old.offset, old.size)
	}
	form, err := formOf(content, depth)
	switch {
	case err != nil:
		return err
	case form.tar:
		return s.tar(content, depth)
	case form.packing != patch.Stored:
		if done, err := s.compressed(content, form.packing, name, depth); done || err != nil {
			return err
		}
	}
	return s.plain(content, name)
}

func (s *Script) tar(content *io.SectionReader, depth int) (err error) {
	for p := range parts(content) {
		member := io.NewSectionReader(content, p.offset, p.size)
		if p.isFile {
			err = s.content(member, p.name, depth+1)
		} else {
			err = s.plain(member, p.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compressed adds a compressed stream by what it holds. It adds nothing if no encoder makes the stream again.
func (s *Script) compressed(packed *io.SectionReader, packing patch.Packing, name string, depth int) (done bool, err error) {
	m := s.maker
	defer m.work.Rewind(m.work.Size())
	plain, err := unpack(s.ctx, packed, packing, m.work)
	if plain == nil {
		return false, err
	}
	if packing == patch.Gzip {
		// Deflating is the slowest of all the work, here and on the node.
		if known, err := m.library.knows(s.ctx, plain); !known || err != nil {
			return false, err
		}
	}
	f, err := framingOf(packed, packing)
	if err != nil {
		return false, err
	}
	body := io.NewSectionReader(packed, f.start, f.end-f.start)
	for _, e := range f.encoders {
		usable, err := s.Reproduces(e, plain, body)
		if err != nil {
			return false, err
		}
		if !usable {
			continue
		}
		if err := s.plain(io.NewSectionReader(packed, 0, f.start), ""); err != nil {
			return false, err
		}
		if err := s.Packed(e, func(inner *Script) error { return inner.content(plain, name, depth+1) }); err != nil {
			return false, err
		}
		return true, s.plain(io.NewSectionReader(packed, f.end, packed.Size()-f.end), "")
	}
	return false, nil
}

// Reproduces reports whether the reader of the patch has the encoder, and whether that makes exactly packed of plain.
func (s *Script) Reproduces(e patch.Encoder, plain, packed *io.SectionReader) (bool, error) {
	if !slices.Contains(s.maker.encoders, e) {
		return false, nil
	}
	return reproduces(s.ctx, e, plain, packed)
}

// Packed adds what an encoder makes of what fill adds. Try the encoder with Reproduces first.
func (s *Script) Packed(e patch.Encoder, fill func(*Script) error) error {
	if err := s.endDiff(); err != nil {
		return err
	}
	steps, err := s.maker.Steps(s.ctx, fill)
	s.steps = append(s.steps, patch.Step{Encoder: e, Steps: steps})
	return err
}

// plain adds content without looking inside it.
func (s *Script) plain(content *io.SectionReader, name string) error {
	for offset := int64(0); offset < content.Size(); offset += maxPiece {
		fresh, err := readAt(&s.maker.freshBuffer, stream.Section(s.ctx, content, content.Size()), offset, min(maxPiece, content.Size()-offset))
		switch {
		case err != nil:
		case len(fresh) >= minAlone:
			err = s.alone(fresh, name)
		default:
			err = s.piece(fresh, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Script) alone(fresh []byte, name string) error {
	if err := s.endDiff(); err != nil {
		return err
	}
	id := pieceID{len(fresh), maphash.Bytes(s.maker.seed, fresh)}
	if made := s.maker.made[id]; made != nil {
		s.steps = append(s.steps, patch.Step{Diff: made})
		return nil
	}
	s.maker.made[id] = &s.diff().Diff
	if err := s.piece(fresh, name); err != nil {
		return err
	}
	return s.endDiff()
}

func (s *Script) piece(fresh []byte, name string) error {
	m, d := s.maker, s.diff()
	_, _ = d.Write(fresh)
	// The window keeps the work in proportion when a small file resembles part of a large one.
	u, found := m.library.closest(fresh, name, min(4*int64(len(fresh))+minContainer, maxWindow))
	if !found {
		m.writer.Literal(fresh)
		return nil
	}
	old, err := readAt(&m.oldBuffer, u.source.Content, u.offset, u.size)
	if err != nil {
		return err
	}
	m.writer.Diff(fresh, old, d.address(u.source, u.offset))
	return nil
}
