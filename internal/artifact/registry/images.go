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
	// Signatures has the manifests of signatures, by the one of Manifests that they sign. Their parts are among Blobs.
	Signatures map[store.Digest][]oci.Content
	// Same lists manifests in the registry that are this image, or one of its platforms, packed in another way.
	Same []store.Digest
	// Repackable is set if an earlier push may have given the image's platforms other digests.
	Repackable bool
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

// PushedImages is what an ImagePush did. A blob counts once for each repository that needs it.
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

// ImagePush copies images to one registry, ignoring mirrors. Find may be called from several goroutines. CheckTags,
// Compress and Push then follow in that order, once each.
type ImagePush struct {
	client *Client
	host   string
	source ImageBlobs
	// destinations are the repositories of the images that the current step was given.
	destinations []*destination

	mu     sync.Mutex
	byPath map[string]*destination
	// packings lists, for a plain layer, the blobs in the registry that are known to unpack to it.
	packings map[store.Digest][]heldBlob
	// holders maps each layer that Compress returned to a repository that holds it.
	holders map[store.Digest]*destination

	// probing guards strict, which is set once the registry has refused an index that lacks a platform.
	probing sync.Mutex
	strict  bool
}

// NewImagePush prepares a push to the registry at host. It makes no request.
func (c *Client) NewImagePush(host string) *ImagePush {
	return &ImagePush{client: c, host: host, byPath: map[string]*destination{}, packings: map[store.Digest][]heldBlob{}, holders: map[store.Digest]*destination{}}
}

// Push sends what the registry lacks of images. It sets no tag until every image is complete and has its
// signatures. After an error, the result counts what was sent until then.
func (p *ImagePush) Push(ctx context.Context, images []Image, blobs ImageBlobs) (PushedImages, error) {
	p.source = blobs
	p.distribute(images)
	for _, step := range []func(context.Context) error{p.blobs, p.each(p.manifests), p.each(pushSignatures), p.each(p.tags)} {
		if err := step(ctx); err != nil {
			return p.result(), err
		}
	}
	return p.result(), nil
}

func (p *ImagePush) at(repository string) *destination {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byPath[repository] == nil {
		p.byPath[repository] = &destination{
			Repository: p.client.Direct(imageref.Reference{Registry: p.host, Repository: repository}),
			presence:   map[store.Digest]presence{}, stored: map[store.Digest]oci.Content{},
		}
	}
	return p.byPath[repository]
}

// distribute gives each repository its images.
func (p *ImagePush) distribute(images []Image) {
	for _, to := range p.destinations {
		to.images = nil
	}
	p.destinations = nil
	for _, image := range images {
		to := p.at(image.Repository)
		if to.images == nil {
			p.destinations = append(p.destinations, to)
		}
		to.images = append(to.images, image)
	}
}

// destination is one repository's share of a push.
type destination struct {
	*Repository
	images []Image

	mu      sync.Mutex
	pushed  Pushed
	mounted int64
	// presence saves asking twice for a blob.
	presence map[store.Digest]presence
	// wants lists the blobs that the repository still lacks.
	wants []oci.Descriptor

	// stored maps each manifest's digest to what was stored for it: the manifest itself, or a reduced index.
	stored map[store.Digest]oci.Content
	moved  []imageref.Reference
}

// each returns a step that calls do for every repository, several at once.
func (p *ImagePush) each(do func(context.Context, *destination) error) func(context.Context) error {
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

func (p *ImagePush) result() PushedImages {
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
