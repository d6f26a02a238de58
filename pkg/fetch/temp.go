package fetch

import (
	"context"
	"errors"
	"os"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/store"
)

// GetTemp is Get for a file that is of no use to a later run, such as a list of the newest versions. It adds nothing
// to the store. The file never has a name, so its space is freed when it is closed or the process ends.
func (f *Fetcher) GetTemp(ctx context.Context, it Item) (*os.File, error) {
	if f.store == nil {
		return nil, errors.New("fetch: GetTemp needs a Fetcher with a store")
	}
	src, err := f.locate(it)
	if err != nil {
		return nil, err
	}
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	partial, err := f.store.Scratch()
	if err != nil {
		return nil, src.describe(err)
	}
	defer partial.Close()
	if _, err := f.fill(ctx, src, partial, func(string) (store.Blob, error) { return partial.Blob(), nil }); err != nil {
		return nil, src.describe(err)
	}
	return partial.Detach(), nil
}

// oversize marks the error for a download that is larger than its item's MaxSize.
type oversize struct{ error }

func (e oversize) Unwrap() []error { return []error{e.error, bytesize.ErrTooLarge} }
