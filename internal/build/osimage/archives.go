package osimage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// minSaving is the least that compression must have saved of an archive, besides a tenth of its size, to hide its
// content from a patch.
const minSaving = 4 << 20

// Repacker writes RKE2's image archives again for a root. A patch must make a root byte for byte, and a node can make
// only those compressed streams that bundler's own encoder wrote.
type Repacker struct {
	Store *store.Store
	// Dir is where the scratch files go.
	Dir          string
	Stepf, Warnf func(string, ...any)
}

// Open is like part.Open, but the entries of RKE2's image archives describe the repacked ones.
func (r Repacker) Open(ctx context.Context, part bundle.Part) (*bundle.Platform, error) {
	part.Config.Entries = slices.Clone(part.Config.Entries)
	for i, entry := range part.Config.Entries {
		contents := part.Contents[entry.Digest]
		if !worthRepacking(entry, contents) {
			continue
		}
		blob, err := r.cached(ctx, entry, contents)
		if err != nil {
			return nil, fmt.Errorf("packing %s for the disk: %w", path.Base(entry.Path), err)
		}
		part.Config.Entries[i].Digest, part.Config.Entries[i].Size = blob.Digest, blob.Size
	}
	return part.Open(r.Store)
}

func worthRepacking(e bundle.Entry, contents archive.Contents) bool {
	isLayer := e.Type == layout.File && e.Archive == "" && len(e.Parts) == 0 && len(e.Tar) == 0
	return isLayer && rootdir.Beneath(e.Path, layout.ImagesDir) && strings.HasSuffix(e.Path, ".tar.zst") &&
		contents.Size-e.Size >= max(minSaving, e.Size/10)
}

// cached returns the repacked archive, or upstream's if that does not hold what its listing says.
func (r Repacker) cached(ctx context.Context, e bundle.Entry, contents archive.Contents) (store.Blob, error) {
	fingerprint, err := patch.Archive.Fingerprint()
	if err != nil {
		return store.Blob{}, err
	}
	tag := fmt.Sprintf("repacked/v1/%s/%s/%s/%s", e.Digest, contents.Listing, fingerprint, patch.Archive.Library(ownBuild()))
	if digest, ok := r.Store.Tag(tag); ok {
		if blob, ok := r.Store.Stat(digest); ok {
			return blob, nil
		}
	}
	r.Stepf("Packing %s for the disk", path.Base(e.Path))
	file, err := r.Store.OpenVerified(ctx, e.Digest)
	if err != nil {
		return store.Blob{}, err
	}
	defer file.Close()
	blob, err := r.repack(ctx, file, contents)
	switch _, ofMachine := errors.AsType[syscall.Errno](err); {
	case err == nil:
		return blob, r.Store.SetTag(tag, blob.Digest)
	case ofMachine || ctx.Err() != nil:
		return store.Blob{}, err
	}
	r.Warnf("the disk holds %s as upstream packed it, so a patch will carry all of it: %v", path.Base(e.Path), err)
	return e.Content(), nil
}

func (r Repacker) repack(ctx context.Context, upstream io.Reader, contents archive.Contents) (store.Blob, error) {
	space, err := scratch.New(r.Dir)
	if err != nil {
		return store.Blob{}, err
	}
	defer space.Close()
	blobs, err := repack.Unpack(stream.Reader(ctx, upstream), ".tar.zst", space, func(store.Digest) bool { return true })
	if err != nil {
		return store.Blob{}, err
	}
	plan, err := repack.NewPlan(contents, blobs.Open)
	if err != nil {
		return store.Blob{}, err
	}
	packed, w := io.Pipe()
	defer packed.Close()
	go func() { w.CloseWithError(patch.Archive.Encode(w, plan.WriteTar)) }()
	return r.Store.Put(stream.Reader(ctx, packed))
}
