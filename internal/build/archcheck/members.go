package archcheck

import (
	"context"
	"runtime"

	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// images reads an image archive only once per cache. It returns nothing for one that is not in the store, or that is
// malformed.
func (c Checker) images(ctx context.Context, digest store.Digest, name string) ([]lock.Built, error) {
	tag := "architectures/v1/" + string(digest)
	if built, ok := derived.Load[[]lock.Built](c.Blobs, tag); ok {
		return built, nil
	}
	if _, stored := c.Blobs.Stat(digest); !stored {
		return nil, nil
	}
	file, err := c.Blobs.OpenVerified(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Free this zstd window before the next archive allocates its own.
	defer runtime.GC()
	scanned, err := archive.ScanImages(stream.Reader(ctx, file), name, rke2.MaxWindow)
	if err != nil {
		return nil, ctx.Err()
	}
	built := scan.Built(scanned.Images)
	return built, derived.Save(c.Blobs, tag, built)
}

// program returns a stored file's architecture if it is amd64 or arm64. A program for any other may be intended, such
// as a 32-bit tool or device firmware.
func (c Checker) program(digest store.Digest) ([]lock.Built, error) {
	file, err := c.Blobs.Open(digest)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	arch, err := rke2.ArchOfProgram(file)
	if arch != rke2.AMD64 && arch != rke2.ARM64 {
		return nil, err
	}
	return []lock.Built{{Name: "the program", Arch: string(arch)}}, nil
}
