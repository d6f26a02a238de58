package resolve

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/fetch"
)

// Fetch downloads every input of the lock that the store lacks.
func Fetch(ctx context.Context, locked *lock.Lock, sources Sources) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := sources.Fetcher.All(ctx, sources.lockedItems(locked))
		return err
	})
	group.Go(func() error {
		images, err := sources.Prefetch.finish(ctx, locked.PinnedImages())
		if err != nil {
			return err
		}
		if err := image.Fetch(ctx, sources.forImages(), images); err != nil {
			return err
		}
		return image.FetchOtherPlatforms(ctx, sources.forImages(), locked.Verified)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return sources.checkRepodata(locked)
}

// lockedItems returns the downloads of a lock, each with the update that would pin it afresh.
func (s Sources) lockedItems(locked *lock.Lock) []fetch.Item {
	known := map[lock.Input]fetch.Item{}
	for _, platform := range locked.Platforms {
		// What the loops below do not claim is a package or a key.
		for _, input := range platform.Inputs() {
			known[input] = s.lockedItem(input, PartRPM)
		}
		if platform.Tarball != nil {
			known[*platform.Tarball] = s.lockedItem(*platform.Tarball, PartRKE2)
		}
		for _, archive := range platform.ImageArchives {
			known[archive.Input] = s.lockedItem(archive.Input, PartRKE2)
		}
		for _, plugins := range platform.CNIPlugins {
			known[plugins.Input] = s.lockedItem(plugins.Input, PartCNIPlugins)
		}
		for _, file := range platform.Files {
			known[file] = fileItem(file)
		}
	}
	var items []fetch.Item
	for _, input := range locked.Inputs() {
		items = append(items, cmp.Or(known[input], s.lockedItem(input, "")))
	}
	return items
}
