package bundlepatch

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/pkg/store"
)

// Old says where the content is that a patch starts from. The pool is tried first.
type Old struct {
	// Pool may be nil.
	Pool Pool
	// Bases need no signature, since all that is made from them is checked.
	Bases []*bundle.Bundle
}

// Pool is the content that a node keeps. It returns only what it has verified, and that stays readable.
type Pool interface {
	// Piece returns one of the Pieces of an entry.
	Piece(ctx context.Context, blob store.Blob) (io.ReaderAt, bool)
	// Archive returns the image archive with a digest, or one that stands for it, and its path on the node.
	Archive(digest store.Digest) (content *io.SectionReader, name string, ok bool)
}

// oldContent is where each piece of old content has been found.
type oldContent struct {
	// missing describes the first piece that was not found, if there is one.
	missing string
	scratch int64

	held     map[patch.Held]io.ReaderAt
	archives []*oldArchive
	// copied has the pieces that must be copied out of a base.
	copied []basePiece
}

type oldArchive struct {
	digest store.Digest
	// read passes the archive and its name to use.
	read   func(ctx context.Context, use func(content io.Reader, name string) error) error
	wanted map[store.Digest]patch.Held
}

type basePiece struct {
	platform *bundle.Platform
	entry    bundle.Entry
}

func (o Old) find(ctx context.Context, held []patch.Held) (*oldContent, error) {
	inBases, err := o.basePieces(ctx)
	if err != nil {
		return nil, err
	}
	c := &oldContent{held: map[patch.Held]io.ReaderAt{}}
	var largest int64
	for _, h := range held {
		switch {
		case h.Archive == "" && !c.findPiece(ctx, h, o.Pool, inBases):
			return &oldContent{missing: "the blob " + string(h.Digest)}, ctx.Err()
		case h.Archive == "":
		case !c.findInArchive(h, o.Pool, inBases):
			return &oldContent{missing: "the image archive " + string(h.Archive)}, ctx.Err()
		default:
			largest = max(largest, h.Size)
		}
	}
	// Each layer of an archive is unpacked before its digest shows whether it is needed.
	c.scratch += largest
	return c, ctx.Err()
}

// basePieces lists the pieces that the bases hold, for every architecture and role.
func (o Old) basePieces(ctx context.Context) (map[store.Digest]basePiece, error) {
	pieces := map[store.Digest]basePiece{}
	for _, base := range o.Bases {
		platforms, err := base.Platforms(ctx)
		if err != nil {
			return nil, fmt.Errorf("--base: %w", err)
		}
		omits := func(d store.Digest) bool { return oci.Omits(base.Source, d) }
		for _, platform := range platforms {
			for _, entry := range platform.Entries {
				for _, piece := range Pieces(entry) {
					if !slices.ContainsFunc(piece.Layers(), omits) {
						pieces[piece.Digest] = basePiece{platform, piece}
					}
				}
			}
		}
	}
	return pieces, nil
}

func (c *oldContent) findPiece(ctx context.Context, h patch.Held, pool Pool, inBases map[store.Digest]basePiece) bool {
	if pool != nil {
		if content, ok := pool.Piece(ctx, h.Blob); ok {
			c.held[h] = content
			return true
		}
	}
	piece, ok := inBases[h.Digest]
	if ok && piece.entry.Size == h.Size {
		c.copied, c.scratch = append(c.copied, piece), c.scratch+h.Size
		return true
	}
	return false
}

func (c *oldContent) findInArchive(h patch.Held, pool Pool, inBases map[store.Digest]basePiece) bool {
	i := slices.IndexFunc(c.archives, func(a *oldArchive) bool { return a.digest == h.Archive })
	if i < 0 {
		a := findArchive(h.Archive, pool, inBases)
		if a.read == nil {
			return false
		}
		i, c.archives = len(c.archives), append(c.archives, a)
	}
	c.archives[i].wanted[h.Digest] = h
	c.scratch += h.Size
	return true
}

func findArchive(digest store.Digest, pool Pool, inBases map[store.Digest]basePiece) *oldArchive {
	a := &oldArchive{digest: digest, wanted: map[store.Digest]patch.Held{}}
	if pool != nil {
		if content, name, ok := pool.Archive(digest); ok {
			a.read = func(ctx context.Context, use func(io.Reader, string) error) error {
				return use(stream.Reader(ctx, content), name)
			}
			return a
		}
	}
	if piece, ok := inBases[digest]; ok {
		a.read = func(ctx context.Context, use func(io.Reader, string) error) error {
			return fromBase(ReadWhole(ctx, piece.platform, piece.entry, func(content io.Reader) error { return use(content, piece.entry.Path) }))
		}
	}
	return a
}

// ReadWhole passes an entry's content to use, and then reads what is left of it. If the layer is damaged, it returns
// that error and not whatever use made of the damage.
func ReadWhole(ctx context.Context, platform *bundle.Platform, entry bundle.Entry, use func(io.Reader) error) error {
	return platform.Contents(ctx, []bundle.Entry{entry}, func(_ bundle.Entry, content io.Reader) error {
		err := use(content)
		if _, damage := io.Copy(io.Discard, content); damage != nil {
			return damage
		}
		return err
	})
}

func fromBase(err error) error {
	if err != nil {
		return fmt.Errorf("--base: %w", err)
	}
	return nil
}

// load adds to space all that cannot be read where it is.
func (c *oldContent) load(ctx context.Context, space *scratch.File) (map[patch.Held]io.ReaderAt, error) {
	for _, a := range c.archives {
		if err := c.unpack(ctx, a, space); err != nil {
			return nil, err
		}
	}
	for rest := c.copied; len(rest) > 0; {
		// Read each platform once, since that unpacks an archive of programs once.
		platform := rest[0].platform
		var entries []bundle.Entry
		rest = slices.DeleteFunc(rest, func(piece basePiece) bool {
			if piece.platform == platform {
				entries = append(entries, piece.entry)
			}
			return piece.platform == platform
		})
		err := platform.Contents(ctx, entries, func(entry bundle.Entry, content io.Reader) (err error) {
			c.held[patch.Held{Blob: entry.Content()}], err = space.Add(content)
			return err
		})
		if err != nil {
			return nil, fromBase(err)
		}
	}
	return c.held, nil
}

func (c *oldContent) unpack(ctx context.Context, a *oldArchive, space *scratch.File) error {
	var blobs repack.Blobs
	err := a.read(ctx, func(content io.Reader, name string) (err error) {
		blobs, err = repack.Unpack(content, name, space, func(d store.Digest) bool { return a.wanted[d].Digest != "" })
		if err != nil {
			return fmt.Errorf("unpacking %s: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for digest, h := range a.wanted {
		if blobs[digest] == nil || blobs[digest].Size() != h.Size {
			return patch.Damaged(fmt.Errorf("it needs content that the image archive %s does not hold", a.digest))
		}
		c.held[h] = blobs[digest]
	}
	return nil
}
