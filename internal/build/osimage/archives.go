package osimage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/pkg/store"
)

// minSaving is the least that compression must have saved of an archive, besides a tenth of its size, to hide its
// content from a patch.
const minSaving = 4 << 20

// Repacker writes RKE2's image archives again for a root. A patch must make a root byte for byte, and a node can make
// only those compressed streams that bundler's own encoder wrote.
type Repacker struct {
	// Spare takes the archives that cannot be written to Cache, and need not outlast the build.
	Cache, Spare *store.Store
	// Program identifies this program, so that what another has packed is not reused. If it is "", nothing is.
	Program store.Digest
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
	return part.Open(either{r.Cache, r.Spare})
}

// either finds a blob in the first of two stores that has it.
type either [2]*store.Store

func (e either) holder(d store.Digest) *store.Store {
	if _, ok := e[0].Stat(d); ok {
		return e[0]
	}
	return e[1]
}

func (e either) Stat(d store.Digest) (store.Blob, bool) { return e.holder(d).Stat(d) }
func (e either) Open(d store.Digest) (*os.File, error)  { return e.holder(d).Open(d) }

func worthRepacking(e bundle.Entry, contents archive.Contents) bool {
	return bundlepatch.CanRepack(e) && contents.Size-e.Size >= max(minSaving, e.Size/10)
}

// cached returns the repacked archive, or upstream's if that does not hold what its listing says.
func (r Repacker) cached(ctx context.Context, e bundle.Entry, contents archive.Contents) (store.Blob, error) {
	tag := fmt.Sprintf("repacked/%s/%s/%s/%d", r.Program, e.Digest, contents.Listing, contents.Size)
	if digest, ok := r.Cache.Tag(tag); ok && r.Program != "" {
		if blob, ok := r.Cache.Stat(digest); ok {
			return blob, nil
		}
	}
	r.Stepf("Packing %s for the disk", path.Base(e.Path))
	file, err := r.Cache.OpenVerified(ctx, e.Digest)
	if err != nil {
		return store.Blob{}, err
	}
	defer file.Close()
	blob, err := r.repack(ctx, file, contents)
	switch {
	case err == nil:
		_ = r.Cache.SetTag(tag, blob.Digest) // without it, the next build only packs the archive again
		return blob, nil
	case ofMachine(err) || ctx.Err() != nil:
		return store.Blob{}, err
	}
	r.Warnf("the disk holds %s as upstream packed it, so a patch will carry all of it: %v", path.Base(e.Path), err)
	return e.Content(), nil
}

// ofMachine reports whether an error comes from a system call, and so says nothing about an archive.
func ofMachine(err error) bool {
	_, ok := errors.AsType[syscall.Errno](err)
	return ok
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
	blob, err := pack(ctx, plan, r.Cache)
	if ofMachine(err) && !failure.NoSpace(err) {
		return pack(ctx, plan, r.Spare)
	}
	return blob, err
}

func pack(ctx context.Context, plan *repack.Plan, into *store.Store) (store.Blob, error) {
	packed := stream.Pipe(func(w io.Writer) error { return patch.Archive.Encode(w, plan.WriteTar) })
	defer packed.Close()
	return into.Put(stream.Reader(ctx, packed))
}
