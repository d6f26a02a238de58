package compose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/layout"
)

// checkOwnImages refuses an archive among the profile's files that has an image which images.verify applies to. No
// signature comes with it, and on a node it could take the name of an image that has passed.
func (c *composer) checkOwnImages(ctx context.Context, file layout.Entry) error {
	rules := c.profile.Images.Verify
	if len(rules) == 0 || file.Size == 0 || !rootdir.Beneath(file.Path, layout.ImagesDir) || !archive.HasImagesSuffix(file.Path) {
		return nil
	}
	names, err := c.imageNames(ctx, file)
	if err != nil {
		return failure.Input.Mark(fmt.Errorf("images.verify needs the names of its images: %w", err))
	}
	for _, name := range names {
		if i := slices.IndexFunc(rules, func(rule profile.VerifyRule) bool { return rule.Matches(name) }); i >= 0 {
			err = errors.Join(err, failure.Verification.Errorf("it holds %.300q, which the rule at %s wants signed, and an archive has no signatures; "+
				"list the image in images.include instead, or add it to the rule's except", name, rules[i].At))
		}
	}
	return err
}

// imageNames reads an archive only once per cache.
func (c *composer) imageNames(ctx context.Context, file layout.Entry) ([]string, error) {
	if strings.HasSuffix(file.Path, archive.LZ4Suffix) {
		return nil, errors.New("bundler does not read lz4; compress it with zstd or gzip")
	}
	tag := "image-names/v1/" + string(file.Digest)
	if names, ok := derived.Load[[]string](c.blobs, tag); ok {
		return names, nil
	}
	content, err := c.blobs.OpenVerified(ctx, file.Digest)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	names, err := archive.ImageNames(stream.Reader(ctx, content), file.Path)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		names[i] = imageref.CanonicalName(name)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return names, derived.Save(c.blobs, tag, names)
}
