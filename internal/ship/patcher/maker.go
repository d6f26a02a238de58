// Package patcher finds the recipes of a patch. It looks inside tars and compressed streams on both sides, pairs each
// new file with the old one that it resembles most, and describes it by that.
package patcher

import (
	"context"
	"errors"
	"hash/maphash"
	"io"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/format/bindiff"
)

// Maker learns old content, and then makes recipes for new content, one at a time. Its recipes are readable until it is
// closed.
type Maker struct {
	library  library
	encoders []patch.Encoder
	// old holds what is unpacked from old content, work the same for the new content at hand, and diffs the results.
	old, work, diffs *scratch.File
	writer           *bindiff.Writer
	reader           *bindiff.Reader

	// made has the diff of each large piece of new content, since a release may hold one program twice.
	made map[pieceID]*patch.Diff
	seed maphash.Seed

	freshBuffer, oldBuffer []byte
}

type pieceID struct {
	size int
	hash uint64
}

// New returns a Maker whose recipes use only these encoders. It keeps its scratch files on the filesystem of dir.
func New(dir string, encoders []patch.Encoder) (*Maker, error) {
	m := &Maker{library: newLibrary(), encoders: encoders, made: map[pieceID]*patch.Diff{}, seed: maphash.MakeSeed()}
	var err error
	for _, file := range []**scratch.File{&m.old, &m.work, &m.diffs} {
		if err == nil {
			*file, err = scratch.New(dir)
		}
	}
	if err == nil {
		m.writer, err = bindiff.NewWriter(m.diffs)
	}
	if err == nil {
		m.reader, err = bindiff.NewReader()
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Close frees the scratch files.
func (m *Maker) Close() (err error) {
	for _, file := range []*scratch.File{m.old, m.work, m.diffs} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}

// Learn makes old content available to later recipes. name is its path, or "" if it has none that lasts.
func (m *Maker) Learn(ctx context.Context, source *patch.Source, name string) error {
	return m.learn(ctx, unit{source: source, size: source.Content.Size(), name: name}, 0)
}

func (m *Maker) learn(ctx context.Context, u unit, depth int) error {
	content := u.content()
	if err := m.library.addWhole(u); err != nil {
		return err
	}
	form, err := formOf(content, depth)
	if err != nil {
		return err
	}
	if form.tar {
		for p := range parts(content) {
			member := unit{source: u.source, offset: u.offset + p.offset, size: p.size, name: p.name}
			if err := m.learnPart(ctx, member, p, depth); err != nil {
				return err
			}
		}
		return nil
	}
	if err := m.library.add(ctx, u); err != nil || form.packing == patch.Stored {
		return err
	}
	plain, err := unpack(ctx, content, form.packing, m.old)
	if plain == nil {
		return err
	}
	inner := u.source.Derive(plain, patch.Span{Offset: u.offset, Length: u.size, Packing: form.packing, Size: plain.Size()})
	return m.learn(ctx, unit{source: inner, size: plain.Size(), name: u.name}, depth+1)
}

func (m *Maker) learnPart(ctx context.Context, member unit, p part, depth int) error {
	if p.isFile {
		return m.learn(ctx, member, depth+1)
	}
	return m.library.add(ctx, member)
}

// Make returns a recipe for content. name is as for Learn.
func (m *Maker) Make(ctx context.Context, content *io.SectionReader, name string) (patch.Recipe, error) {
	steps, err := m.Steps(ctx, func(s *Script) error { return s.Content(content, name) })
	return patch.Recipe{Size: content.Size(), Steps: steps}, err
}

// Steps returns the steps that fill adds to a script. After an error, the Maker can only be closed.
func (m *Maker) Steps(ctx context.Context, fill func(*Script) error) ([]patch.Step, error) {
	s := &Script{maker: m, ctx: ctx}
	if err := fill(s); err != nil {
		return nil, err
	}
	err := s.endDiff()
	return s.steps, err
}
