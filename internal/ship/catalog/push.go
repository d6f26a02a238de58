package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// PushOptions say where images go.
type PushOptions struct {
	Site registry.Site
	// Force takes tags from other images.
	Force bool
	Stepf func(format string, args ...any)
}

// Push gives a registry every image, and returns them as it then has them. An image that it has under the tag already
// is left as it is packed there, and one of RKE2's archives is not unpacked if that holds for all its images.
func (all *Archives) Push(ctx context.Context, client *registry.Client, o PushOptions) (*Catalog, registry.PushedImages, error) {
	if all.release.Minor < firstZstdMinor {
		return all.pushAs(ctx, client, o, registry.Gzip)
	}
	c, first, err := all.pushAs(ctx, client, o, registry.Zstd)
	if !errors.Is(err, registry.ErrZstdRefused) {
		return c, first, err
	}
	o.Stepf("%s refuses an image with zstd layers; trying gzip", o.Site.Host)
	c, second, err := all.pushAs(ctx, client, o, registry.Gzip)
	second.Sent += first.Sent
	return c, second, err
}

func (all *Archives) pushAs(ctx context.Context, client *registry.Client, o PushOptions, as registry.Compression) (*Catalog, registry.PushedImages, error) {
	p := &push{Archives: all, PushOptions: o, as: as, to: client.NewImagePush(o.Site.Host), claims: map[imageref.Reference][]*claim{}}
	for _, step := range []func(context.Context) error{p.lookUp, p.choose, p.checkTags, p.compress} {
		if err := step(ctx); err != nil {
			return nil, registry.PushedImages{}, err
		}
	}
	pushed, err := p.to.Push(ctx, p.targets(), p.plan)
	return p.plan, pushed, err
}

type push struct {
	*Archives
	PushOptions
	as     registry.Compression
	to     *registry.ImagePush
	claims map[imageref.Reference][]*claim

	// chosen has each archive's images in the form that the registry is to have, and plan has them merged.
	chosen map[*Archive][]Image
	plan   *Catalog
	paths  map[Origin]string
}

// choose scans the archives of which the registry lacks something, and takes the registry's form of an image if it can.
func (p *push) choose(ctx context.Context) error {
	err := p.each(ctx, func(ctx context.Context, a *Archive) error {
		if !slices.ContainsFunc(a.head, func(image listed) bool { return !p.complete(image.name) }) {
			return nil
		}
		return p.scan(ctx, a)
	})
	if err != nil {
		return err
	}
	p.chosen = map[*Archive][]Image{}
	for _, a := range p.list {
		images := slices.Clone(a.images())
		if !a.state().scanned {
			for _, image := range a.head {
				images = append(images, Image{}.named(image.name))
			}
		}
		for i, image := range images {
			images[i] = p.asHeld(a, image)
		}
		p.chosen[a] = images
	}
	if err := p.merge(); err != nil {
		return err
	}
	p.Stepf("pushing %s to %s", words.Count(len(p.plan.Images), "image"), p.Site)
	return nil
}

// asHeld returns the registry's form of an image, unless that lacks a blob which the archive cannot supply.
func (p *push) asHeld(a *Archive, image Image) Image {
	name := image.Reference()
	i := slices.IndexFunc(p.claims[name], func(c *claim) bool { return c.archive == a && c.held != nil })
	if i < 0 {
		return image
	}
	held := p.claims[name][i].held
	manifests := held.Manifests
	if !p.complete(name) {
		stored := a.state().blobs
		if a.repackable(image) == nil || slices.ContainsFunc(held.Blobs, func(d oci.Descriptor) bool { return held.Lost[d.Digest] && stored[d.Digest].Blob() != d.Blob() }) {
			return image
		}
		manifests = manifests[:1]
	}
	return union(Image{Root: bare(manifests[len(manifests)-1].Descriptor), Manifests: manifests, Blobs: held.Blobs, settled: true}).named(name)
}

func (p *push) merge() (err error) {
	p.plan, err = p.catalog(func(a *Archive) []Image { return p.chosen[a] })
	p.paths = p.plan.Paths(p.Site.Prefix)
	return err
}

func (p *push) checkTags(ctx context.Context) error {
	if p.Force {
		return nil
	}
	return p.to.CheckTags(ctx, p.targets())
}

func (p *push) targets() (targets []registry.Image) {
	for _, image := range p.plan.Images {
		target := registry.Image{Repository: p.paths[image.Origin()], Tag: image.Tag, Manifests: image.Manifests, Blobs: image.Blobs, Signatures: image.Signatures}
		for _, c := range p.claims[image.Reference()] {
			target.Repackable = target.Repackable || c.sought != nil
			if c.held != nil {
				target.Same = append(target.Same, c.held.Manifests[0].Digest)
			}
		}
		targets = append(targets, target)
	}
	return targets
}
