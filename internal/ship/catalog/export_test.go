package catalog

import (
	"context"

	"github.com/bundler/bundler/internal/artifact/bundle"
)

// Read scans every archive, and lists the images as they are stored.
func Read(ctx context.Context, b *bundle.Bundle) (*Catalog, error) {
	all, err := Open(ctx, b)
	if err != nil {
		return nil, err
	}
	if err := all.each(ctx, all.scan); err != nil {
		return nil, err
	}
	return all.catalog((*Archive).images)
}
