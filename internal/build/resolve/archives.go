package resolve

import (
	"bufio"
	"context"
	"io"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// imageArchives reads the image archives of one RKE2 release, one at a time because each needs a 32 MiB zstd window.
type imageArchives struct {
	blobs   *store.Store
	version rke2.Version

	window sync.Mutex
	// scanned maps an archive's digest to its archive.Scanned.
	scanned sync.Map
}

// scanDuring calls download, which is to store the archive with this digest, and scans the bytes as they arrive. If
// that scan fails, or the download starts over or is not needed, images reads the archive from the store.
func (a *imageArchives) scanDuring(ctx context.Context, name string, digest store.Digest, download func() (lock.Input, error)) (lock.Input, error) {
	follower := a.blobs.Follow(digest)
	defer follower.Close()
	var scanned archive.Scanned
	var scanErr error
	var scanning sync.WaitGroup
	scanning.Go(func() {
		content := bufio.NewReaderSize(stream.Reader(ctx, follower), stream.Piece)
		// An archive that has not begun to arrive must not keep the others waiting for the window.
		if _, scanErr = content.Peek(1); scanErr == nil {
			scanned, scanErr = a.scan(content, name)
		}
	})
	input, err := download()
	follower.End()
	if err != nil {
		// The scan may be waiting for the window, and the error is what stops the scan that holds it.
		return lock.Input{}, err
	}
	scanning.Wait()
	if scanErr == nil && follower.Verified() {
		a.scanned.Store(digest, scanned)
	}
	return input, nil
}

// images lists the images in a stored archive, which it scans only once per run.
func (a *imageArchives) images(ctx context.Context, input lock.Input) (scanned archive.Scanned, err error) {
	if known, ok := a.scanned.Load(input.Digest); ok {
		return known.(archive.Scanned), nil
	}
	err = scan.Read(ctx, a.blobs, input, func(r io.Reader) (err error) {
		scanned, err = a.scan(r, input.Name())
		return err
	})
	if err == nil {
		a.scanned.Store(input.Digest, scanned)
	}
	return scanned, err
}

// charts returns the files of RKE2's own charts, from the runtime image in a stored archive.
func (a *imageArchives) charts(ctx context.Context, core lock.Input) (files map[string][]byte, err error) {
	scanned, err := a.images(ctx, core)
	i := slices.IndexFunc(scanned.Images, a.isRuntime)
	if err != nil || scanned.Files != nil || i < 0 {
		return scanned.Files, err
	}
	// The image's layers come before manifest.json, so the scan could not tell them from the others.
	err = scan.Read(ctx, a.blobs, core, func(r io.Reader) (err error) {
		defer a.takeWindow()()
		files, err = archive.ImageFiles(r, core.Name(), scanned.Images[i], rke2.ChartsDir)
		return err
	})
	return files, err
}

func (a *imageArchives) scan(r io.Reader, name string) (archive.Scanned, error) {
	defer a.takeWindow()()
	return archive.ScanImagesFor(r, name, rke2.MaxWindow, archive.Directory{In: a.isRuntime, Path: rke2.ChartsDir})
}

func (a *imageArchives) takeWindow() (release func()) {
	a.window.Lock()
	return func() {
		// Collecting this window is not enough: downloads would take a part of it, and the next would need new memory.
		debug.FreeOSMemory()
		a.window.Unlock()
	}
}

func (a *imageArchives) isRuntime(image archive.Image) bool {
	return slices.ContainsFunc(image.RepoTags, func(tag string) bool {
		ref, err := imageref.Parse(tag)
		return err == nil && ref.String() == a.version.RuntimeImage()
	})
}
