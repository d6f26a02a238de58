package catalog

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// maxScans bounds memory: each archive that is being read needs a zstd window, which is 32 MiB for RKE2's.
const maxScans = 4

// Archives are the image archives of one bundle, which are unpacked only when that cannot be avoided.
type Archives struct {
	// Unread lists the paths of image archives that bundler cannot decompress.
	Unread []string

	source  oci.Source
	release rke2.Version
	layers  map[store.Digest]oci.Descriptor
	// list has each archive once, and nodes has what each architecture imports.
	list  []*Archive
	nodes []imports
	slots *semaphore.Weighted

	// evidence is by repository and signed digest. whole has every blob of a signed index, by its digest.
	evidence map[imageref.Reference]evidence
	whole    map[store.Digest][]store.Blob
}

// Open finds the archives that a node would import, and reads the JSON documents of those that are assembled from
// layers. It streams no archive.
func Open(ctx context.Context, b *bundle.Bundle) (*Archives, error) {
	platforms, err := b.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	all := &Archives{source: b.Source, layers: map[store.Digest]oci.Descriptor{}, slots: semaphore.NewWeighted(int64(min(runtime.GOMAXPROCS(0), maxScans)))}
	known := map[store.Digest]*Archive{}
	for _, p := range platforms {
		all.add(p, known)
	}
	all.evidence, all.whole = map[imageref.Reference]evidence{}, map[store.Digest][]store.Blob{}
	if err := all.readEvidence(ctx, platforms[0]); err != nil {
		return nil, err
	}
	all.Unread = slices.Compact(slices.Sorted(slices.Values(all.Unread)))
	return all, all.each(ctx, func(ctx context.Context, a *Archive) error {
		if !a.isAssembled() {
			return nil
		}
		return all.scan(ctx, a)
	})
}

func (all *Archives) add(p *bundle.Platform, known map[store.Digest]*Archive) {
	all.release = p.RKE2.Version
	for _, layer := range p.Layers {
		all.layers[layer.Digest] = layer
	}
	node := imports{arch: p.Arch}
	for _, entry := range p.Entries {
		switch {
		case entry.Type != layout.File || entry.Size == 0 || !rootdir.Beneath(entry.Path, layout.ImagesDir):
		case strings.HasSuffix(entry.Path, archive.LZ4Suffix):
			all.Unread = append(all.Unread, entry.Path)
		case archive.HasImagesSuffix(entry.Path):
			id := entry.Claim().Digest
			if known[id] == nil {
				known[id] = &Archive{platform: p, entry: entry, asked: map[string]bool{}}
				all.list = append(all.list, known[id])
			}
			node.archives = append(node.archives, known[id])
		}
	}
	all.nodes = append(all.nodes, node)
}

// Assembled lists the add-ons' images alone, whose blobs are each a Layer.
func (all *Archives) Assembled() (*Catalog, error) {
	return all.catalog(func(a *Archive) []Image {
		if !a.isAssembled() {
			return nil
		}
		return a.images()
	})
}

// each calls do for every archive, several at once.
func (all *Archives) each(ctx context.Context, do func(context.Context, *Archive) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxScans))
	for _, a := range all.list {
		group.Go(func() error { return a.describe(do(ctx, a)) })
	}
	return group.Wait()
}

// scan reads all of an archive, unless that has been done.
func (all *Archives) scan(ctx context.Context, a *Archive) error {
	if a.state().scanned {
		return nil
	}
	if a.isAssembled() {
		return a.record(assembled(ctx, all.source, all.withOtherPlatforms(a.entry.Tar)))
	}
	return a.read(ctx, nil)
}
