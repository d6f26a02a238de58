package patcher

import (
	"context"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/stream"
)

// unit is a range of old content, such as one file of a layer.
type unit struct {
	source       *patch.Source
	offset, size int64
	name         string
}

func (u unit) content() *io.SectionReader {
	return io.NewSectionReader(u.source.Content, u.offset, u.size)
}

// library finds old content that resembles new content. It goes by anchors, which are hashes of a few places that the
// content itself picks out, so it follows a file that was renamed or that moved to another image.
type library struct {
	units   []unit
	anchors map[uint64][]place
	named   map[string]int
	// whole has the containers and large files, to find those that have not changed.
	whole map[outline]unit
}

type place struct {
	unit   int
	offset int64
}

// outline is a cheap sign that two pieces of content may be equal.
type outline struct {
	size int64
	ends uint32
}

const (
	// An anchor depends on 32 bytes, and falls on one place in 2 KiB.
	anchorBits = 11
	// maxPlaces is the number of units that may share an anchor before it tells nothing.
	maxPlaces = 24
)

var gear = func() (table [256]uint64) {
	random := rand.NewPCG(2, 2)
	for i := range table {
		table[i] = random.Uint64()
	}
	return table
}()

// anchorer is a writer that calls found for each anchor.
type anchorer struct {
	found      func(anchor uint64, offset int64)
	hash, last uint64
	offset     int64
}

func (a *anchorer) Write(p []byte) (int, error) {
	hash := a.hash
	for i, b := range p {
		hash = hash<<2 + gear[b]
		if hash>>(64-anchorBits) == 0 && hash != a.last {
			a.last = hash
			a.found(hash, a.offset+int64(i))
		}
	}
	a.hash, a.offset = hash, a.offset+int64(len(p))
	return len(p), nil
}

func eachAnchor(ctx context.Context, content *io.SectionReader, found func(anchor uint64, offset int64)) error {
	buffer := stream.Borrow()
	defer stream.Return(buffer)
	_, err := io.CopyBuffer(&anchorer{found: found}, stream.Section(ctx, content, content.Size()), buffer[:])
	return err
}

func newLibrary() library {
	return library{anchors: map[uint64][]place{}, named: map[string]int{}, whole: map[outline]unit{}}
}

func (l *library) add(ctx context.Context, u unit) error {
	n := len(l.units)
	l.units = append(l.units, u)
	if u.name != "" {
		l.named[u.name] = n
	}
	return eachAnchor(ctx, u.content(), func(anchor uint64, offset int64) {
		if places := l.anchors[anchor]; len(places) == 0 || len(places) < maxPlaces && places[len(places)-1].unit != n {
			l.anchors[anchor] = append(places, place{n, offset})
		}
	})
}

func outlineOf(content *io.SectionReader) (outline, error) {
	n, sum := min(content.Size(), 4096), crc32.NewIEEE()
	_, err := io.Copy(sum, io.MultiReader(io.NewSectionReader(content, 0, n), io.NewSectionReader(content, content.Size()-n, n)))
	return outline{content.Size(), sum.Sum32()}, err
}

func (l *library) addWhole(u unit) error {
	key, err := outlineOf(u.content())
	l.whole[key] = u
	return err
}

// same returns a unit that equals content.
func (l *library) same(ctx context.Context, content *io.SectionReader) (unit, bool, error) {
	key, err := outlineOf(content)
	u, found := l.whole[key]
	if err != nil || !found {
		return unit{}, false, err
	}
	old := newComparer(u.content())
	_, err = io.Copy(old, stream.Section(ctx, content, content.Size()))
	found, err = old.verdict(err)
	return u, found, err
}

// knows reports whether enough of the content's anchors are known to make a diff worth the work.
func (l *library) knows(ctx context.Context, content *io.SectionReader) (bool, error) {
	var all, known int
	err := eachAnchor(ctx, content, func(anchor uint64, _ int64) {
		all, known = all+1, known+min(len(l.anchors[anchor]), 1)
	})
	return known*20 >= all, err
}

// closest returns at most limit bytes of the unit that shares the most anchors with fresh. A unit with the same file
// name counts double, and one with the same path is the last resort.
func (l *library) closest(fresh []byte, name string, limit int64) (unit, bool) {
	hits := map[int][]int64{}
	_, _ = (&anchorer{found: func(anchor uint64, _ int64) {
		if places := l.anchors[anchor]; len(places) < maxPlaces {
			for _, p := range places {
				hits[p.unit] = append(hits[p.unit], p.offset)
			}
		}
	}}).Write(fresh)

	best, found := l.named[name]
	most := 0
	for _, n := range slices.Sorted(maps.Keys(hits)) {
		score := len(hits[n])
		if path.Base(l.units[n].name) == path.Base(name) {
			score *= 2
		}
		if score > most {
			best, most, found = n, score, true
		}
	}
	if !found {
		return unit{}, false
	}
	u := l.units[best]
	if u.size > limit {
		var middle int64
		if offsets := hits[best]; len(offsets) > 0 {
			slices.Sort(offsets)
			middle = offsets[len(offsets)/2]
		}
		u.offset, u.size = u.offset+min(max(middle-limit/2, 0), u.size-limit), limit
	}
	return u, true
}
