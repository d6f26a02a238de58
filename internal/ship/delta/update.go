package delta

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/pkg/store"
)

// OfUpdate is OfArtifact without the chunks that a node needs for next and that old has only for other architectures.
func OfUpdate(ctx context.Context, old, next *update.Update) (Base, error) {
	base, err := OfArtifact(ctx, old.Source, old.Root)
	if err != nil {
		return Base{}, err
	}
	platforms, err := next.Platforms(ctx)
	if err != nil {
		return Base{}, err
	}
	for _, platform := range platforms {
		running := map[store.Digest]bool{}
		if slices.Contains(old.Arches(), platform.Arch) {
			before, err := old.Platform(ctx, platform.Arch)
			if err != nil {
				return Base{}, err
			}
			for _, chunk := range before.Chunks() {
				running[chunk.Digest] = true
			}
		}
		for _, chunk := range platform.Chunks() {
			if !running[chunk.Digest] {
				delete(base.held, chunk.Digest)
			}
		}
	}
	return base, nil
}
