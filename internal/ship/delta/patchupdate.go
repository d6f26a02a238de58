package delta

import (
	"context"
	"errors"
	"io"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/pkg/store"
)

// PatchUpdate is Revision.Patch for two of its kind.
func PatchUpdate(ctx context.Context, old, next *update.Update, o PatchOptions, out io.Writer) (map[store.Digest]bool, error) {
	return nil, errors.ErrUnsupported
}
