package delta

import (
	"context"
	"io"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// PatchOptions is what making a patch needs, besides the two versions.
type PatchOptions struct {
	// Dir is where the scratch files go.
	Dir string
	// Holds reports whether a plain delta would leave a blob out.
	Holds        func(store.Digest) bool
	Stepf, Warnf func(format string, args ...any)
}

// Patch writes a patch that takes a node from r to next, and returns the layers of next that it replaces. If there are
// none, what it wrote is of no use.
func (r Revision) Patch(ctx context.Context, next artifact.Artifact, o PatchOptions, out io.Writer) (map[store.Digest]bool, error) {
	if r.Lock != nil {
		return nil, failure.Input.Errorf("a patch is made from the old bundle's content, which a lock does not hold; give --since that bundle, or leave out --patch")
	}
	if after, err := next.Update(); err == nil {
		before, err := r.Artifact.Update()
		if err != nil {
			return nil, err
		}
		return PatchUpdate(ctx, before, after, o, out)
	}
	if next.Kind != artifact.KindBundle || r.Artifact.Kind != artifact.KindBundle {
		return nil, failure.Input.Errorf("a patch leads from one bundle to another, or from one update to another, and not from %s to %s; leave out --patch", r.Artifact.Kind, next.Kind)
	}
	before, _ := r.Artifact.Bundle()
	after, _ := next.Bundle()
	return PatchBundle(ctx, before, after, o, out)
}
