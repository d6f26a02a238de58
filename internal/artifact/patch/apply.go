package patch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/bindiff"
	"github.com/bundler/bundler/pkg/store"
)

// Applier follows recipes, one at a time.
type Applier struct {
	needs   *Needs
	sources []*io.SectionReader
	diffs   *bindiff.Reader
}

// Prepare unpacks what the recipes read into space. held has the content of each of Held, and must stay readable.
func (n *Needs) Prepare(ctx context.Context, held map[Held]io.ReaderAt, space *scratch.File) (_ *Applier, err error) {
	a := &Applier{needs: n, sources: make([]*io.SectionReader, len(n.sources))}
	for i, s := range n.patch.index.Sources {
		switch {
		case !n.sources[i]:
		case s.Held == nil:
			a.sources[i], err = unpack(ctx, a.sources[s.From], s.Spans, space)
		case held[*s.Held] == nil:
			err = fmt.Errorf("the patch needs %s", s.Held.Digest)
		default:
			a.sources[i] = io.NewSectionReader(held[*s.Held], 0, s.Held.Size)
		}
		if err != nil {
			return nil, err
		}
	}
	a.diffs, err = bindiff.NewReader()
	return a, err
}

// Write writes what the recipe for a target makes, which has exactly the size that Makes gives. The caller must check
// that size beforehand, and the content afterwards, against what a signature covers.
func (a *Applier) Write(ctx context.Context, w io.Writer, target store.Digest) error {
	if !a.needs.targets[target] {
		return noRecipe(target)
	}
	r := a.needs.patch.index.Recipes[target]
	// A diff writes many short pieces.
	buffered := bufio.NewWriterSize(w, stream.Piece)
	out := &capped{w: buffered, room: r.Size}
	err := a.follow(ctx, out, r.Steps)
	switch {
	case errors.Is(err, bindiff.ErrMalformed), errors.Is(err, errTooLong):
		return Damaged(fmt.Errorf("the recipe for %s: %w", target, err))
	case err != nil:
		return err
	case out.room > 0:
		return Damaged(fmt.Errorf("the recipe for %s makes %d bytes too few", target, out.room))
	}
	return buffered.Flush()
}

// Open is Write as a reader, which must be closed before the Applier is used again.
func (a *Applier) Open(ctx context.Context, target store.Digest) io.ReadCloser {
	return stream.Pipe(func(w io.Writer) error { return a.Write(ctx, w, target) })
}

func (a *Applier) follow(ctx context.Context, w io.Writer, steps []step) error {
	for _, s := range steps {
		var err error
		if s.Encoder != "" {
			err = s.Encoder.Encode(w, func(plain io.Writer) error { return a.follow(ctx, plain, s.Steps) })
		} else {
			err = a.applyDiff(ctx, w, s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) applyDiff(ctx context.Context, w io.Writer, s step) error {
	old := make(Addressed, len(s.Reads))
	for i, number := range s.Reads {
		old[i] = stream.Section(ctx, a.sources[number], a.sources[number].Size())
	}
	return a.diffs.Apply(w, stream.Reader(ctx, io.NewSectionReader(a.needs.patch.data, s.Offset, s.Length)), old, s.Size)
}

var errTooLong = errors.New("it makes more than its size")

type capped struct {
	w    io.Writer
	room int64
}

func (c *capped) Write(p []byte) (int, error) {
	if int64(len(p)) > c.room {
		return 0, errTooLong
	}
	c.room -= int64(len(p))
	return c.w.Write(p)
}
