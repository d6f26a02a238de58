package registry

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// maxIndexDepth bounds how far indexes within indexes are followed.
const maxIndexDepth = 8

// CheckTags refuses to take a tag from another image, which the site's nodes may be pulling.
func (p *ImagePush) CheckTags(ctx context.Context, images []Image) error {
	p.distribute(images)
	return p.each(checkTags)(ctx)
}

func checkTags(ctx context.Context, to *destination) error {
	for _, image := range to.images {
		if image.Tag == "" {
			continue
		}
		current, err := to.manifest(ctx, image.Tag)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		known := image.listed()
		if image.Repackable {
			if err := to.addLost(ctx, current, known); err != nil {
				return err
			}
		}
		harmless, err := to.holdsOnly(ctx, current, known, maxIndexDepth)
		if err != nil {
			return err
		}
		if !harmless {
			return failure.Input.Errorf("the tag %s names another image, %s, which nodes may be pulling; give this bundle a prefix of its own, or pass --force to move the tag", image.Tag, current.Digest)
		}
	}
	return nil
}

// listed returns the digests of the image's manifests, those of platforms that the bundle lacks included.
func (image Image) listed() map[store.Digest]bool {
	known := map[store.Digest]bool{}
	for _, digest := range image.Same {
		known[digest] = true
	}
	for _, m := range image.Manifests {
		known[m.Digest] = true
		for _, child := range children(m) {
			known[child.Digest] = true
		}
	}
	return known
}

// addLost adds to known the entries of an index that the repository has lost. Nothing shows which image they were, but
// no node can be pulling them.
func (to *destination) addLost(ctx context.Context, index oci.Content, known map[store.Digest]bool) error {
	for _, child := range children(index) {
		if known[child.Digest] || child.Check() != nil {
			continue
		}
		held, err := to.has(ctx, "manifests", child)
		if err != nil {
			return err
		}
		known[child.Digest] = !held
	}
	return nil
}

// holdsOnly reports whether old leads only to known manifests, as a reduced index from an earlier push does.
func (to *destination) holdsOnly(ctx context.Context, old oci.Content, known map[store.Digest]bool, depth int) (bool, error) {
	listed := children(old)
	if known[old.Digest] || len(listed) == 0 || depth == 0 {
		return known[old.Digest], nil
	}
	for _, child := range listed {
		if known[child.Digest] {
			continue
		}
		if !child.IsIndex() {
			return false, nil
		}
		if err := child.Check(); err != nil {
			return false, err
		}
		inner, err := to.manifest(ctx, string(child.Digest))
		if err != nil {
			return false, err
		}
		only, err := to.holdsOnly(ctx, inner, known, depth-1)
		if !only {
			return false, err
		}
		known[child.Digest] = true
	}
	return true, nil
}

// children returns what an index lists, and nothing for any other content.
func children(m oci.Content) []oci.Descriptor {
	var index oci.Index
	if json.Unmarshal(m.Data, &index) != nil {
		return nil
	}
	return index.Manifests
}
