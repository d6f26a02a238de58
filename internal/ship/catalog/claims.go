package catalog

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

const maxLookups = 4

// claim is the image that one archive has under a tag.
type claim struct {
	archive *Archive
	// sought is nil for an image that must keep its digest.
	sought *registry.Sought
	// held is set if the registry has that image under the tag.
	held *registry.Held
}

// lookUp asks the registry for the images that may be packed differently there.
func (p *push) lookUp(ctx context.Context) error {
	if err := p.preview(ctx, false); err != nil {
		return err
	}
	var names Catalog
	for _, a := range p.list {
		for _, image := range a.head {
			names.Images = append(names.Images, Image{}.named(image.name))
			p.claims[image.name] = append(p.claims[image.name], &claim{archive: a, sought: a.soughtOf(image.ID, image.Layers)})
		}
		for _, image := range a.images() {
			names.Images = append(names.Images, image)
			p.claims[image.Reference()] = append(p.claims[image.Reference()], a.claimOf(image))
		}
	}
	paths := names.Paths(p.Site.Prefix)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxLookups)
	for name, claims := range p.claims {
		group.Go(func() error { return p.find(ctx, paths[Origin{name.Registry, name.Repository}], name.Tag, claims) })
	}
	return group.Wait()
}

func (p *push) find(ctx context.Context, repository, tag string, claims []*claim) (err error) {
	for _, c := range claims {
		if c.sought == nil {
			continue
		}
		// With Force, even a tag whose manifest cannot be read is replaced.
		c.held, err = p.to.Find(ctx, repository, tag, *c.sought)
		if err != nil && !p.Force {
			return err
		}
	}
	return nil
}

// soughtOf takes the names of the layers' members, or their digests.
func (a *Archive) soughtOf(config store.Digest, layers []string) *registry.Sought {
	s := &registry.Sought{Arch: string(a.platform.Arch), Config: config}
	for _, name := range layers {
		s.Layers = append(s.Layers, digestIn(name))
	}
	return s
}

func (a *Archive) claimOf(image Image) *claim {
	blobs := a.repackable(image)
	if blobs == nil {
		return &claim{archive: a}
	}
	var layers []string
	for _, d := range blobs[1:] {
		layers = append(layers, string(d.Digest))
	}
	return &claim{archive: a, sought: a.soughtOf(blobs[0].Digest, layers)}
}

// complete reports whether the registry has all that the bundle has under a tag, for every architecture.
func (p *push) complete(name imageref.Reference) bool {
	claims := p.claims[name]
	return claims != nil && !slices.ContainsFunc(claims, func(c *claim) bool { return c.held == nil || len(c.held.Lost) > 0 })
}
