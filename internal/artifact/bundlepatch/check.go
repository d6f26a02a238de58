package bundlepatch

import (
	"context"
	"errors"
	"io"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/pkg/store"
)

// Check follows the recipes of p for every architecture and role, as nodes would, and keeps nothing. It returns the
// layers that it has checked. dir is for scratch space.
func Check(ctx context.Context, b *bundle.Bundle, p *patch.Patch, bases []*bundle.Bundle, dir string) ([]oci.Descriptor, error) {
	platforms, err := b.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	var checked []oci.Descriptor
	done := map[store.Digest]bool{}
	for _, platform := range platforms {
		entries, layers := patchedEntries(b.Source, platform, done)
		job, err := NewJob(ctx, b.Source, p, platform, entries, Old{Bases: bases})
		if job != nil {
			err = errors.Join(job.check(ctx, entries, dir), job.Close())
		}
		if err != nil {
			return nil, err
		}
		checked = append(checked, layers...)
	}
	return checked, nil
}

func (j *Job) check(ctx context.Context, entries []bundle.Entry, dir string) error {
	if err := j.Start(ctx, dir); err != nil {
		return err
	}
	return j.Contents(ctx, entries, Plain, func(_ bundle.Entry, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
}

// patchedEntries returns entries that between them read each replaced layer which is not done, and no other layer.
// It adds those layers to done.
func patchedEntries(src oci.Source, platform *bundle.Platform, done map[store.Digest]bool) (entries []bundle.Entry, layers []oci.Descriptor) {
	for _, entry := range platform.Entries {
		for _, digest := range entry.Layers() {
			if !export.Patched(src, digest) {
				continue
			}
			layer := platform.Layer(digest)
			if entry.Archive != "" {
				entries = append(entries, entry)
			} else if !done[digest] {
				one := bundle.Entry{Entry: entry.Entry}
				one.Digest, one.Size = layer.Digest, layer.Size
				entries = append(entries, one)
			}
			if !done[digest] {
				done[digest], layers = true, append(layers, layer)
			}
		}
	}
	return entries, layers
}
