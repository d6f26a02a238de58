package registry

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/oci"
	"github.com/bundler/bundler/pkg/store"
)

// checkTags refuses to take a tag from another image, which the site's nodes may be pulling.
func (*imagePush) checkTags(ctx context.Context, to *destination) error {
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
		if !image.covers(current) {
			return failure.Input.Errorf("the tag %s names another image, %s, which nodes may be pulling; give this bundle a prefix of its own, or pass --force to move the tag", image.Tag, current.Digest)
		}
	}
	return nil
}

// covers reports whether the image has or lists all that old does, as it does if old is a reduced index of it.
func (image Image) covers(old oci.Content) bool {
	known := map[store.Digest]bool{}
	for _, m := range image.Manifests {
		known[m.Digest] = true
		for _, child := range children(m) {
			known[child.Digest] = true
		}
	}
	listed := children(old)
	return known[old.Digest] || len(listed) > 0 && !slices.ContainsFunc(listed, func(d oci.Descriptor) bool { return !known[d.Digest] })
}

// children returns what an index lists, and nothing for any other content.
func children(m oci.Content) []oci.Descriptor {
	var index oci.Index
	if json.Unmarshal(m.Data, &index) != nil {
		return nil
	}
	return index.Manifests
}
