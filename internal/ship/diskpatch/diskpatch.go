// Package diskpatch finds the recipe for a disk's root or kernel image. It cuts the old and the new file into the pieces
// that are compressed apart. A piece that has not changed is copied, and any other is described by its unpacked content.
package diskpatch

import (
	"cmp"
	"context"
	"hash/maphash"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/ship/patcher"
)

const (
	// An old piece that stays may still be the last version of a new one, as when an image is added under a second tag.
	// It is learnt if the new piece has minKin bytes, and their sizes differ by at most one part in kinRatio.
	minKin   = 1 << 20
	kinRatio = 20
)

// Recipe returns a recipe for next, which starts from old. It adds the old content that it unpacks to space, which must
// stay open for as long as m is used.
func Recipe(ctx context.Context, m *patcher.Maker, old *patch.Source, next *io.SectionReader, space *scratch.File) (patch.Recipe, error) {
	seed := maphash.MakeSeed()
	before, err := cut(ctx, old.Content, seed)
	if err != nil {
		return patch.Recipe{}, err
	}
	after, err := cut(ctx, next, seed)
	if err != nil {
		return patch.Recipe{}, err
	}
	for _, p := range worthLearning(before, after) {
		if err := learn(ctx, m, old, p, space); err != nil {
			return patch.Recipe{}, err
		}
	}
	w := writer{old: old, next: &patch.Source{Content: next}, space: space, places: placesOf(before)}
	steps, err := m.Steps(ctx, func(s *patcher.Script) error { return w.write(ctx, s, after) })
	return patch.Recipe{Size: next.Size(), Steps: steps}, err
}

// placesOf says where each piece first occurs.
func placesOf(pieces []piece) map[pieceID]int64 {
	places := map[pieceID]int64{}
	for _, p := range slices.Backward(pieces) {
		places[p.id] = p.offset
	}
	return places
}

// worthLearning returns the old pieces that are gone, and the one nearest in size to each large new piece. The rest is
// not unpacked, so the work follows the size of the change.
func worthLearning(before, after []piece) []piece {
	had, stays := placesOf(before), placesOf(after)
	large := slices.DeleteFunc(slices.Clone(before), func(p piece) bool { return p.length < minKin/2 })
	for _, fresh := range after {
		if _, known := had[fresh.id]; known || fresh.length < minKin || len(large) == 0 {
			continue
		}
		distance := func(p piece) int64 { return max(p.length-fresh.length, fresh.length-p.length) }
		kin := slices.MinFunc(large, func(a, b piece) int { return cmp.Compare(distance(a), distance(b)) })
		if distance(kin) <= fresh.length/kinRatio {
			delete(stays, kin.id)
		}
	}
	return slices.DeleteFunc(slices.Clone(before), func(p piece) bool {
		_, stay := stays[p.id]
		return stay || had[p.id] != p.offset
	})
}

// unpack returns the content of a piece of file.
func (p piece) unpack(ctx context.Context, file *patch.Source, space *scratch.File) (*patch.Source, error) {
	if p.spans == nil {
		return slice(file, p.offset, p.length), nil
	}
	return file.Unpack(ctx, space, p.spans...)
}

func slice(s *patch.Source, offset, size int64) *patch.Source {
	return s.Derive(io.NewSectionReader(s.Content, offset, size), patch.Span{Offset: offset, Length: size, Size: size})
}

// eachFile calls use for each of the files in the piece, or else for all of its content.
func (p piece) eachFile(content *patch.Source, use func(*patch.Source) error) error {
	if len(p.files) < 2 {
		return use(content)
	}
	var offset int64
	for _, size := range p.files {
		if err := use(slice(content, offset, size)); err != nil {
			return err
		}
		offset += size
	}
	return nil
}

func learn(ctx context.Context, m *patcher.Maker, old *patch.Source, p piece, space *scratch.File) error {
	content, err := p.unpack(ctx, old, space)
	if err != nil {
		return err
	}
	return p.eachFile(content, func(file *patch.Source) error { return m.Learn(ctx, file, p.name) })
}

type writer struct {
	old, next *patch.Source
	space     *scratch.File
	places    map[pieceID]int64
}

func (w writer) write(ctx context.Context, s *patcher.Script, pieces []piece) error {
	for len(pieces) > 0 {
		var err error
		from, length, count := w.unchanged(pieces)
		if count > 0 {
			err = s.Copy(w.old, from, length)
		} else {
			err = w.changed(ctx, s, pieces[0])
		}
		if err != nil {
			return err
		}
		pieces = pieces[max(count, 1):]
	}
	return nil
}

// unchanged returns the range of the old file that equals the first count pieces.
func (w writer) unchanged(pieces []piece) (from, length int64, count int) {
	from = w.places[pieces[0].id]
	for _, p := range pieces {
		if at, known := w.places[p.id]; !known || at != from+length {
			break
		}
		length, count = length+p.length, count+1
	}
	return from, length, count
}

func (w writer) changed(ctx context.Context, s *patcher.Script, p piece) error {
	defer w.space.Rewind(w.space.Size())
	content, err := p.unpack(ctx, w.next, w.space)
	if err != nil {
		return err
	}
	describe := func(s *patcher.Script) error {
		return p.eachFile(content, func(file *patch.Source) error { return s.Content(file.Content, p.name) })
	}
	if p.encoder == "" {
		return describe(s)
	}
	stored := p.stored(w.next.Content)
	switch usable, err := s.Reproduces(p.encoder, content.Content, stored); {
	case err != nil:
		return err
	case usable:
		return s.Packed(p.encoder, describe)
	}
	return s.Content(stored, "")
}
