// Package catalog lists a bundle's container images as a registry would offer them, and reads their blobs in place.
package catalog

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// maxScans bounds memory: each archive that is being read needs a zstd window, which is 32 MiB for RKE2's.
const maxScans = 4

// Catalog is the images of one bundle. It is safe for concurrent use.
type Catalog struct {
	// Images are sorted by name. They depend on the bundle alone.
	Images []Image
	// Pinned lists the references by digest that the profile or an add-on uses.
	Pinned []imageref.Reference
	// Unread lists the paths of image archives that bundler cannot decompress.
	Unread []string

	source oci.Source
	layers map[store.Digest]oci.Descriptor
	// packed maps each blob that is not a layer of the bundle to the first archive that holds it.
	packed   map[store.Digest]*imageArchive
	archives []*imageArchive
}

// Image is what one name stands for, on all of the bundle's architectures.
type Image struct {
	// Tag is empty for an image that is known only by Root's digest.
	Registry, Repository, Tag string
	Root                      oci.Descriptor
	// Manifests are those that are present, indexes included. Each comes after its children, so Root is the last.
	Manifests []oci.Content
	// Blobs are the configs and layers of Manifests, each once.
	Blobs []oci.Descriptor
	// Lacks are the children of an index that the bundle left out.
	Lacks []oci.Descriptor
}

// Reference is the image's name at its origin: by tag, or else by digest.
func (i Image) Reference() imageref.Reference {
	ref := imageref.Reference{Registry: i.Registry, Repository: i.Repository, Tag: i.Tag}
	if i.Tag == "" {
		ref.Digest = i.Root.Digest
	}
	return ref
}

// Read finds the images in every archive that a node would import. It streams an archive that is a single layer once.
// Of an archive that is assembled from layers, it reads only the JSON documents.
func Read(ctx context.Context, b *bundle.Bundle) (*Catalog, error) {
	return read(ctx, b, func(bundle.Entry) bool { return false })
}

// ReadAssembled is Read for the add-ons' images alone, whose blobs are each a Layer. It streams no archive.
func ReadAssembled(ctx context.Context, b *bundle.Bundle) (*Catalog, error) {
	return read(ctx, b, func(e bundle.Entry) bool { return len(e.Tar) == 0 })
}

func read(ctx context.Context, b *bundle.Bundle, skip func(bundle.Entry) bool) (*Catalog, error) {
	platforms, err := b.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range platforms {
		p.Entries = slices.DeleteFunc(p.Entries, skip)
	}
	c := &Catalog{source: b.Source, layers: map[store.Digest]oci.Descriptor{}, packed: map[store.Digest]*imageArchive{}}
	imported := c.findArchives(platforms)

	group, scanning := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxScans))
	for _, a := range c.archives {
		group.Go(func() error { return a.describe(a.read(scanning, b.Source)) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, a := range c.archives {
		for _, image := range a.images {
			if image.Tag == "" {
				c.Pinned = append(c.Pinned, image.Reference())
			}
			for _, d := range image.Blobs {
				if _, layer := c.layers[d.Digest]; !layer && c.packed[d.Digest] == nil {
					c.packed[d.Digest] = a
				}
			}
		}
	}
	slices.SortFunc(c.Pinned, func(a, b imageref.Reference) int { return strings.Compare(a.String(), b.String()) })
	c.Pinned = slices.Compact(c.Pinned)
	c.Images, err = merge(imported)
	return c, err
}

// findArchives fills in c's layers and archives, and returns what each architecture imports.
func (c *Catalog) findArchives(platforms []*bundle.Platform) []imports {
	var all []imports
	known := map[store.Digest]*imageArchive{}
	for _, p := range platforms {
		for _, layer := range p.Layers {
			c.layers[layer.Digest] = layer
		}
		node := imports{arch: p.Arch}
		for _, entry := range p.Entries {
			switch {
			case entry.Type != layout.File || entry.Size == 0 || !rootdir.Beneath(entry.Path, layout.ImagesDir):
			case strings.HasSuffix(entry.Path, ".tar.lz4"):
				c.Unread = append(c.Unread, entry.Path)
			case slices.ContainsFunc(archiveSuffixes, func(suffix string) bool { return strings.HasSuffix(entry.Path, suffix) }):
				id := entry.Claim().Digest
				if known[id] == nil {
					known[id] = &imageArchive{platform: p, entry: entry}
					c.archives = append(c.archives, known[id])
				}
				node.archives = append(node.archives, known[id])
			}
		}
		all = append(all, node)
	}
	c.Unread = slices.Compact(slices.Sorted(slices.Values(c.Unread)))
	return all
}

// archiveSuffixes are the suffixes of the files that RKE2 imports, except .tar.lz4.
var archiveSuffixes = []string{".tar", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".tar.bz2", ".tbz"}

// describe names the archive in an error about its content.
func (a *imageArchive) describe(err error) error {
	if err == nil {
		return nil
	}
	return failure.Verification.Mark(fmt.Errorf("the bundle's image archive %.200q: %w", a.entry.Path, err))
}
