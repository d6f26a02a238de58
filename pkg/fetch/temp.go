package fetch

import (
	"context"
	"errors"
	"os"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/store"
)

// GetTemp is Get for a file that is of no use to a later run, such as a list of the newest versions. It adds nothing
// to the store. The file has no name, so its space is freed when it is closed or the process ends.
func (f *Fetcher) GetTemp(ctx context.Context, it Item) (*os.File, error) {
	if f.store == nil {
		return nil, errors.New("fetch: GetTemp needs a Fetcher with a store")
	}
	src, err := f.locate(it)
	if err != nil {
		return nil, err
	}
	var file *os.File
	blob, err := f.downloadAnd(ctx, src, func(p *store.Partial, _ string) (store.Blob, error) {
		file = p.Detach()
		return p.Blob(), nil
	})
	switch {
	case err != nil:
		return nil, src.describe(err)
	case file == nil:
		return f.store.Open(blob.Digest)
	}
	return file, nil
}

// oversize marks the error for a download that is larger than its item's MaxSize.
type oversize struct{ error }

func (e oversize) Unwrap() []error { return []error{e.error, bytesize.ErrTooLarge} }
