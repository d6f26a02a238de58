package resolve

import (
	"context"
	"io"
	"runtime"
	"sync"

	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// imageArchives reads RKE2's image archives from the store, one at a time because each needs a 32 MiB zstd window.
type imageArchives struct {
	blobs *store.Store

	mu      sync.Mutex
	scanned map[store.Digest]archive.Scanned
}

// images lists the images in an archive, which it scans only once per run.
func (a *imageArchives) images(ctx context.Context, input lock.Input) (scanned archive.Scanned, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if scanned, ok := a.scanned[input.Digest]; ok {
		return scanned, nil
	}
	err = a.read(ctx, input, func(r io.Reader) (err error) {
		scanned, err = archive.ScanImages(r, input.Name(), rke2.MaxWindow)
		return err
	})
	if err == nil {
		a.scanned[input.Digest] = scanned
	}
	return scanned, err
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
	// Free this zstd window before the next archive allocates its own.
	defer runtime.GC()
	return scan.Read(ctx, a.blobs, input, use)
}
