package bundlepatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/format/repack"
	"github.com/bundler/bundler/pkg/store"
)

// Form says how Contents gives an archive that the Job repacks.
type Form int

const (
	// Packed is a .tar.zst, for RKE2.
	Packed Form = iota
	// Plain is the tar alone, for a caller that only checks it.
	Plain
)

// Contents is bundle.Platform.Contents for a Job that has been started. Layers that the patch does not replace are
// read as the platform reads them. Content is verified as it streams, so use must read to the end before it trusts it.
func (j *Job) Contents(ctx context.Context, entries []bundle.Entry, form Form, use func(bundle.Entry, io.Reader) error) error {
	var others []bundle.Entry
	for _, entry := range entries {
		var content io.ReadCloser
		switch j.wayOf(entry) {
		case byLayers:
			others = append(others, entry)
			continue
		case asMember:
			content = j.open(ctx, Key(entry.Archive, entry.Digest), entry.Content(), entry.Path)
		case repacked:
			content = j.openArchive(ctx, entry, form)
		}
		if err := errors.Join(use(entry, content), content.Close()); err != nil {
			return err
		}
	}
	return j.platform.Through(func(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
		if export.Patched(j.source, d.Digest) {
			return j.open(ctx, d.Digest, d.Blob(), d.Name()), nil
		}
		return j.platform.OpenLayer(ctx, d.Digest)
	}).Contents(ctx, others, use)
}

// open follows a recipe, and fails at the first byte past the signed size.
func (j *Job) open(ctx context.Context, key store.Digest, signed store.Blob, name string) io.ReadCloser {
	return oci.Verified(ctx, j.applier.Open(ctx, key), signed, "what the patch makes for "+name)
}

func (j *Job) openArchive(ctx context.Context, entry bundle.Entry, form Form) io.ReadCloser {
	return stream.Pipe(func(w io.Writer) error {
		// Free the encoder before the next archive allocates its own.
		defer runtime.GC()
		if err := j.writeArchive(ctx, w, entry, form); err != nil {
			return fmt.Errorf("what the patch makes for %s: %w", entry.Path, err)
		}
		return nil
	})
}

func (j *Job) writeArchive(ctx context.Context, w io.Writer, entry bundle.Entry, form Form) error {
	contents, _ := bundle.ContentsOf(j.platform.Layer(entry.Digest))
	plan, err := repack.NewPlan(contents, func(d store.Digest) (io.ReadCloser, int64, error) {
		key := Key(entry.Digest, d)
		size, ok := j.patch.Makes(key)
		if !ok {
			return nil, 0, patch.Damaged(fmt.Errorf("it has no recipe for %s", d))
		}
		return j.applier.Open(ctx, key), size, nil
	})
	switch {
	case err != nil:
		return err
	case form == Plain:
		return plan.WriteTar(w)
	}
	return plan.Write(w)
}
