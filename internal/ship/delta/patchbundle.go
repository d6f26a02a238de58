package delta

import (
	"context"
	"errors"
	"io"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/pkg/store"
)

// PatchBundle is Revision.Patch for two of its kind.
func PatchBundle(ctx context.Context, old, next *bundle.Bundle, o PatchOptions, out io.Writer) (map[store.Digest]bool, error) {
	return nil, errors.ErrUnsupported
}
