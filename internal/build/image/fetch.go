package image

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const manifestJobs = 8

// need is a config or a layer, and an image that holds it.
type need struct {
	oci.Descriptor
	ref imageref.Reference
}

// Fetch downloads, by digest, the manifests, configs and layers of the locked architectures that the store lacks.
func Fetch(ctx context.Context, src Sources, images []lock.Image) error {
	needs, err := src.needs(ctx, images)
	if err != nil {
		return err
	}
	return src.fetch(ctx, needs)
}

func (src Sources) fetch(ctx context.Context, needs []need) error {
	var items []fetch.Item
	sizes := map[store.Digest]int64{}
	for _, n := range needs {
		if _, seen := sizes[n.Digest]; seen {
			continue
		}
		sizes[n.Digest] = n.Size
		if n.Blob() == empty {
			if _, err := src.Store.Put(strings.NewReader("")); err != nil {
				return err
			}
			continue
		}
		item, err := src.item(ctx, n.ref, n.Descriptor)
		if err != nil {
			return err
		}
		items = append(items, item)
	}
	if _, err := src.Fetcher.All(ctx, items); err != nil {
		return incomplete(err)
	}
	// Two manifests may list one layer with different sizes. The Fetcher has checked the first.
	for _, n := range needs {
		if err := checkSize(n.Descriptor, sizes[n.Digest]); err != nil {
			return fmt.Errorf("image %s: %w", n.ref, err)
		}
	}
	return nil
}

// needs lists the blobs of all images. When offline, its error names every image that is not cached.
func (src Sources) needs(ctx context.Context, images []lock.Image) ([]need, error) {
	found, missing := make([][]need, len(images)), make([]error, len(images))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(manifestJobs)
	for i, image := range images {
		group.Go(func() (err error) {
			found[i], err = src.needsOf(ctx, image)
			if errors.Is(err, fetch.ErrOffline) {
				missing[i], err = err, nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(found...), errors.Join(missing...)
}

func (src Sources) needsOf(ctx context.Context, image lock.Image) ([]need, error) {
	ref, err := imageref.Parse(image.Ref)
	if err != nil {
		return nil, err
	}
	var needs []need
	for _, arch := range slices.Sorted(maps.Keys(image.Manifests)) {
		s, err := src.reader(ctx, ref).locked(image, arch)
		if err != nil {
			return nil, err
		}
		for _, blob := range s.blobs() {
			needs = append(needs, need{blob, ref})
		}
	}
	return needs, nil
}
