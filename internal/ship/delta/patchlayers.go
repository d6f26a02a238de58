package delta

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// addLayers adds the recipes for archives of programs, and for layers that are made byte for byte.
func (w *workbench) addLayers(ctx context.Context, group []*target, held []*oldPiece) error {
	held = slices.DeleteFunc(held, func(piece *oldPiece) bool {
		// A piece that stays is seldom of use, so the old bundle may leave it out.
		spared := !piece.gone && w.requireOld(piece) != nil
		return spared || piece.Size < minPatched || bundlepatch.IsImageArchive(piece.Entry)
	})
	useful, unchanged := chooseOld(group, held)
	if len(useful) == 0 && len(unchanged) == 0 {
		return nil
	}
	w.Stepf("Comparing %s", words.Count(len(group), "changed layer"))
	sources, err := w.load(ctx, slices.Concat(useful, unchanged))
	if err != nil {
		return err
	}
	for _, piece := range useful {
		if err := w.maker.Learn(ctx, sources[piece.Digest], nameOf(piece.Entry, piece.inImage)); err != nil {
			return err
		}
	}
	for _, t := range group {
		if err := w.addLayer(ctx, t, sources); err != nil {
			return err
		}
	}
	return nil
}

// nameOf returns the name by which the patcher pairs an entry's content, or "" for part of an image.
func nameOf(entry bundle.Entry, inImage bool) string {
	if inImage {
		return ""
	}
	return cmp.Or(entry.Member, entry.Path)
}

// load copies old pieces to the scratch space, which verifies them.
func (w *workbench) load(ctx context.Context, pieces []*oldPiece) (map[store.Digest]*patch.Source, error) {
	byPlatform := map[*bundle.Platform][]bundle.Entry{}
	for _, piece := range pieces {
		if err := w.requireOld(piece); err != nil {
			return nil, err
		}
		byPlatform[piece.platform] = append(byPlatform[piece.platform], piece.Entry)
	}
	sources := map[store.Digest]*patch.Source{}
	for platform, entries := range byPlatform {
		err := platform.Contents(ctx, entries, func(entry bundle.Entry, content io.Reader) error {
			loaded, err := w.space.Add(content)
			sources[entry.Digest] = patch.NewSource(patch.Held{Blob: entry.Content()}, loaded)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("--since: %w", err)
		}
	}
	return sources, nil
}

func (w *workbench) addLayer(ctx context.Context, t *target, sources map[store.Digest]*patch.Source) error {
	entries := t.entries
	if t.way == byteForByte {
		entries = []bundle.Entry{{Entry: layout.NewFile(t.entries[0].Path, 0, t.layer.Blob())}}
	}
	recipes := map[store.Digest]patch.Recipe{}
	err := t.platform.Contents(ctx, entries, func(entry bundle.Entry, r io.Reader) error {
		key := entry.Digest
		if t.way == byMembers {
			key = bundlepatch.Key(t.layer.Digest, entry.Digest)
		}
		defer w.space.Rewind(w.space.Size())
		content, err := w.space.Add(r)
		switch {
		case err != nil:
		case sources[entry.Digest] != nil:
			recipes[key], err = w.copyOf(ctx, sources[entry.Digest])
		default:
			recipes[key], err = w.maker.Make(ctx, content, nameOf(entry, len(t.entries[0].Tar) > 0))
		}
		return err
	})
	if err != nil {
		return err
	}
	return w.offer(t, recipes)
}

// Learning costs time, and scratch space on the node. Old content is worth that up to learnRatio times the size of the
// new content that it may help with, plus learnAllowance.
const learnRatio, learnAllowance = 4, 32 << 20

// demand is the new content of one family.
type demand struct {
	family  string
	size    int64
	inImage bool
}

// chooseOld returns the old pieces that the targets are likely to resemble, and those that are members of theirs as
// they are. It takes a family's own old versions, or for a new family whatever else the new bundle has dropped.
func chooseOld(group []*target, held []*oldPiece) (useful, unchanged []*oldPiece) {
	demands, beside, members := demandsOf(group)
	byFamily := map[string][]*oldPiece{}
	for _, piece := range held {
		if members[piece.Digest] {
			unchanged = append(unchanged, piece)
		} else if !beside[piece.Digest] {
			for _, family := range slices.Compact(slices.Sorted(slices.Values(piece.families))) {
				byFamily[family] = append(byFamily[family], piece)
			}
		}
	}
	chosen := map[*oldPiece]bool{}
	choose := func(pieces []*oldPiece, size int64) {
		room := learnRatio*size + learnAllowance
		for _, piece := range pieces {
			if !chosen[piece] && piece.Size <= room {
				chosen[piece], useful, room = true, append(useful, piece), room-piece.Size
			}
		}
	}
	orphans := map[bool]int64{}
	for _, d := range demands {
		// An image whose old version stays in the bundle is described by that.
		pieces := byFamily[d.family]
		if dropped := slices.DeleteFunc(slices.Clone(pieces), func(piece *oldPiece) bool { return !piece.gone }); len(dropped) > 0 {
			pieces = dropped
		}
		choose(pieces, d.size)
		if len(pieces) == 0 && d.size >= minPatched {
			orphans[d.inImage] += d.size
		}
	}
	for _, inImage := range []bool{false, true} {
		if orphans[inImage] > 0 {
			choose(slices.DeleteFunc(slices.Clone(held), func(piece *oldPiece) bool { return !piece.gone || piece.inImage != inImage }), orphans[inImage])
		}
	}
	return useful, unchanged
}

// demandsOf also returns the layers that lie beside the targets in their images, and the members of their archives.
func demandsOf(group []*target) (demands []*demand, beside, members map[store.Digest]bool) {
	beside, members = map[store.Digest]bool{}, map[store.Digest]bool{}
	byFamily := map[string]*demand{}
	for _, t := range group {
		for i, entry := range t.entries {
			d := byFamily[t.families[i]]
			if d == nil {
				d = &demand{family: t.families[i], inImage: len(entry.Tar) > 0}
				byFamily[d.family], demands = d, append(demands, d)
			}
			if t.way == byMembers {
				members[entry.Digest], d.size = true, d.size+entry.Size
				continue
			}
			d.size += t.layer.Size
			for _, member := range entry.Tar {
				beside[member.Digest] = true
			}
		}
	}
	return demands, beside, members
}
