package catalog

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// ReadAssembled is Read for the add-ons' images alone, whose blobs are each a Layer. It streams no archive.
func ReadAssembled(ctx context.Context, b *bundle.Bundle) (*Catalog, error) {
	platforms, err := b.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range platforms {
		p.Entries = slices.DeleteFunc(p.Entries, func(e bundle.Entry) bool { return len(e.Tar) == 0 })
	}
	c := &Catalog{source: b.Source, layers: map[store.Digest]oci.Descriptor{}}
	imported := c.findArchives(platforms)
	for _, a := range c.archives {
		if err := a.read(ctx, b.Source); err != nil {
			return nil, a.describe(err)
		}
	}
	c.Images, err = merge(imported)
	return c, err
}
