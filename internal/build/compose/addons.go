package compose

import (
	"context"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// manifests adds the add-ons' manifests for servers. Only root may read them, because values may be private.
func (c *composer) manifests(context.Context) error {
	for _, file := range c.addonFiles {
		entry := bundle.Entry{Role: rke2.Server}
		for _, part := range file.Parts {
			blob, err := derived.Put(c.blobs, part)
			if err != nil {
				return err
			}
			if len(file.Parts) > 1 {
				entry.Parts = append(entry.Parts, blob)
			}
		}
		entry.Entry = layout.NewFile(layout.ManifestsDir+"/"+file.Name, 0o600, store.BlobOf(slices.Concat(file.Parts...)))
		if err := c.add(file.Source, entry); err != nil {
			return err
		}
	}
	return nil
}

// addonImages gives every node the images that RKE2's archives lack.
func (c *composer) addonImages(context.Context) error {
	for _, used := range c.lock.Images {
		if used.Has(c.config.Arch) {
			c.config.Images = append(c.config.Images, bundle.Image{Ref: used.Ref, Source: strings.Join(used.For, ","), Digest: used.Digest})
		}
	}
	entries, err := image.Archives(c.blobs, c.lock.PinnedImages(), c.config.Arch)
	if err != nil {
		return err
	}
	return c.add("the add-ons' images", entries...)
}
