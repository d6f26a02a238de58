package resolve

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// imageArchives reads RKE2's image archives from the store, one at a time because each needs a 32 MiB zstd window.
type imageArchives struct {
	blobs *store.Store

	mu      sync.Mutex
	scanned map[store.Digest][]archive.Image
}

// images lists the images in an archive, which it scans only once per run.
func (a *imageArchives) images(ctx context.Context, input lock.Input) (images []archive.Image, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if images, ok := a.scanned[input.Digest]; ok {
		return images, nil
	}
	err = a.read(ctx, input, func(r io.Reader) error {
		scanned, err := archive.ScanImages(r, input.Name(), rke2.MaxWindow)
		if err == nil {
			images = scanned.Images
			a.scanned[input.Digest] = images
		}
		return err
	})
	return images, err
}

// files returns the small files in one directory of an image in the archive.
func (a *imageArchives) files(ctx context.Context, input lock.Input, image archive.Image, dir string) (files map[string][]byte, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err = a.read(ctx, input, func(r io.Reader) (err error) {
		files, err = archive.ImageFiles(r, input.Name(), image, dir)
		return err
	})
	return files, err
}

func (a *imageArchives) read(ctx context.Context, input lock.Input, use func(io.Reader) error) error {
	file, err := a.blobs.OpenVerified(ctx, input.Digest)
	if err == nil {
		defer file.Close()
		err = failure.Verification.Mark(use(stream.Reader(ctx, file)))
		// Free this zstd window before the next archive allocates its own.
		runtime.GC()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", input.URL, err)
	}
	// Report cancellation even without an error, because a truncated layer looks like one with fewer files.
	return cmp.Or(ctx.Err(), err)
}
