package registry

import (
	"context"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// Image is a container image, and the repository that is to hold it.
type Image struct {
	Repository string
	// Tag may be empty.
	Tag string
	// Manifests come after their children, and the last is what Tag names. An index may list children that are absent.
	Manifests []oci.Content
	Blobs     []oci.Descriptor
}

// ImageBlobs reads the blobs of images, and verifies them. A blob is a layer of the bundle, or packed in an archive.
type ImageBlobs interface {
	// Open streams any blob. For a packed one, it must read the archive up to that blob.
	Open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error)
	// Layer returns the bundle's layer that is this blob, or false for a packed blob.
	Layer(store.Digest) (oci.Descriptor, bool)
	// Packed calls use for each packed blob that want accepts, one after another.
	Packed(ctx context.Context, want func(store.Digest) bool, use func(oci.Descriptor, io.Reader) error) error
}

// PushedImages is what PushImages did. A blob counts once for each repository that needs it.
type PushedImages struct {
	Pushed
	// Mounted counts the bytes that the registry took from another of its repositories.
	Mounted int64
	// Reduced maps each index that the registry refused because of absent platforms to the index pushed in its place.
	Reduced map[imageref.Reference]store.Digest
	// Moved lists the tags that named another image before the push, each with that image's digest.
	Moved []imageref.Reference
	// Endpoint is the registry's URL, with the scheme that it turned out to speak.
	Endpoint string
}

// PushImages copies images to the registry at host, ignoring mirrors. It sets no tag until every image is complete, and
// takes no tag from another image unless force is set.
func (c *Client) PushImages(ctx context.Context, host string, images []Image, blobs ImageBlobs, force bool) (PushedImages, error) {
	p := &imagePush{source: blobs}
	byPath := map[string]*destination{}
	for _, image := range images {
		to := byPath[image.Repository]
		if to == nil {
			to = &destination{Repository: c.Direct(imageref.Reference{Registry: host, Repository: image.Repository}), stored: map[store.Digest]oci.Content{}}
			byPath[image.Repository], p.destinations = to, append(p.destinations, to)
		}
		to.images = append(to.images, image)
	}
	var steps []func(context.Context) error
	if !force {
		steps = append(steps, p.each(p.checkTags))
	}
	for _, step := range append(steps, p.blobs, p.each(p.manifests), p.each(p.tags)) {
		if err := step(ctx); err != nil {
			return PushedImages{}, err
		}
	}
	return p.result(), nil
}

type imagePush struct {
	source       ImageBlobs
	destinations []*destination

	// probing guards strict, which is set once the registry has refused an index that lacks a platform.
	probing sync.Mutex
	strict  bool
}

// destination is one repository's share of a push.
type destination struct {
	*Repository
	images []Image

	mu      sync.Mutex
	pushed  Pushed
	mounted int64
	// wants lists the blobs that the repository still lacks.
	wants []oci.Descriptor

	// stored maps each manifest's digest to what was stored for it: the manifest itself, or a reduced index.
	stored map[store.Digest]oci.Content
	moved  []imageref.Reference
}

// each returns a step that calls do for every repository, several at once.
func (p *imagePush) each(do func(context.Context, *destination) error) func(context.Context) error {
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(pushJobs)
		for _, to := range p.destinations {
			group.Go(func() error { return to.failed(do(ctx, to)) })
		}
		return group.Wait()
	}
}

func (to *destination) failed(err error) error { return to.describe("pushing to "+to.ref.Name(), err) }

func (p *imagePush) manifests(ctx context.Context, to *destination) error {
	for _, image := range to.images {
		for _, m := range image.Manifests {
			if _, done := to.stored[m.Digest]; done {
				continue
			}
			stored, err := p.store(ctx, to, m)
			if err != nil {
				return err
			}
			to.stored[m.Digest] = stored
		}
	}
	return nil
}

func (to *destination) ensure(ctx context.Context, m oci.Content) error {
	if present, err := to.has(ctx, "manifests", m.Descriptor); err != nil || present {
		to.pushed.Skipped += m.Size
		return err
	}
	return to.put(ctx, m)
}

func (to *destination) put(ctx context.Context, m oci.Content) error {
	err := to.putManifest(ctx, string(m.Digest), m)
	if err == nil {
		to.pushed.Sent += m.Size
	}
	return err
}

func (*imagePush) tags(ctx context.Context, to *destination) error {
	for _, image := range to.images {
		if image.Tag == "" {
			continue
		}
		root := to.stored[image.Manifests[len(image.Manifests)-1].Digest]
		// A registry with immutable tags refuses even a push that changes nothing.
		current, err := to.manifest(ctx, image.Tag)
		if err == nil && current.Digest == root.Digest {
			continue
		}
		if err == nil {
			to.moved = append(to.moved, imageref.Reference{Registry: to.ref.Registry, Repository: to.ref.Repository, Tag: image.Tag, Digest: current.Digest})
		}
		if err := to.putManifest(ctx, image.Tag, root); err != nil {
			return err
		}
	}
	return nil
}

func (p *imagePush) result() PushedImages {
	result := PushedImages{Reduced: map[imageref.Reference]store.Digest{}}
	for _, to := range p.destinations {
		result.Sent += to.pushed.Sent
		result.Skipped += to.pushed.Skipped
		result.Mounted += to.mounted
		result.Moved = append(result.Moved, to.moved...)
		for digest, stored := range to.stored {
			if stored.Digest != digest {
				result.Reduced[imageref.Reference{Registry: to.ref.Registry, Repository: to.ref.Repository, Digest: digest}] = stored.Digest
			}
		}
		result.Endpoint = to.session.endpoint()
	}
	return result
}

// endpoint returns the registry's URL. For a loopback registry, the scheme is known only after the first response.
func (s *session) endpoint() string {
	if s.tryTLS.Load() {
		return "https://" + s.base.Host
	}
	return s.base.Scheme + "://" + s.base.Host
}
