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

// manifests gives servers the add-ons. Values may be private, so only root reads them.
func (n *node) manifests(context.Context) error {
	for _, file := range n.addonFiles {
		entry := bundle.Entry{Role: rke2.Server}
		for _, part := range file.Parts {
			blob, err := derived.Put(n.blobs, part)
			if err != nil {
				return err
			}
			if len(file.Parts) > 1 {
				entry.Parts = append(entry.Parts, blob)
			}
		}
		entry.Entry = layout.NewFile(layout.ManifestsDir+"/"+file.Name, 0o600, store.BlobOf(slices.Concat(file.Parts...)))
		if err := n.add(file.Source, entry); err != nil {
			return err
		}
	}
	return nil
}

// addonImages gives every node the images that RKE2's archives lack.
func (n *node) addonImages(context.Context) error {
	for _, used := range n.lock.Images {
		if used.Has(n.config.Arch) {
			n.config.Images = append(n.config.Images, bundle.Image{Ref: used.Ref, Source: strings.Join(used.For, ","), Digest: used.Digest})
		}
	}
	entries, err := image.Archives(n.blobs, n.lock.PinnedImages(), n.config.Arch)
	if err != nil {
		return err
	}
	return n.add("the add-ons' images", entries...)
}
