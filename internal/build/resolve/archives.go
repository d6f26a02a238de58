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

// imageArchives reads RKE2's stored archives, one at a time: each takes a zstd window of 32 MiB.
type imageArchives struct {
	blobs *store.Store

	mu      sync.Mutex
	scanned map[store.Digest][]archive.Image
}

// images reads an archive through, unless it has done so before.
func (a *imageArchives) images(ctx context.Context, input lock.Input) (images []archive.Image, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if images, ok := a.scanned[input.Digest]; ok {
		return images, nil
	}
	err = a.read(ctx, input, func(r io.Reader) (err error) {
		images, err = archive.ScanImages(r, input.Name(), rke2.MaxWindow)
		if err == nil {
			a.scanned[input.Digest] = images
		}
		return err
	})
	return images, err
}

// files returns the small files in a folder of one of an archive's images.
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
		// The next window can then take this one's place.
		runtime.GC()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", input.URL, err)
	}
	// A layer that was cut short passes for one with fewer files.
	return cmp.Or(ctx.Err(), err)
}
