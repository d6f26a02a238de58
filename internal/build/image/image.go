// Package image pins and pulls container images, and describes the archives from which RKE2 imports them.
package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const (
	republish = "use another version, or have this one published again"
	relock    = "pin it afresh with `bundler lock --update`"
)

var empty = store.BlobOf(nil)

// Sources holds the clients that pull images. Fetcher downloads into Store.
type Sources struct {
	Fetcher    *fetch.Fetcher
	Store      *store.Store
	Registries *registry.Client
	Answers    *Answers // may be nil
}

// manifest returns the index or manifest that ref names, and stores it. A digest in the store needs no request.
func (src Sources) manifest(ctx context.Context, ref imageref.Reference) ([]byte, error) {
	known, err := src.Answers.recall(ref)
	if known.Digest != "" {
		if data, err := src.Store.Read(known.Digest, oci.MaxManifestSize); err == nil {
			return data, nil
		}
	}
	if err != nil {
		return nil, err
	}
	data, err := src.pullManifest(ctx, ref)
	if err == nil {
		known.Digest = store.BlobOf(data).Digest
	}
	src.Answers.remember(ctx, ref, answer{known, err})
	return data, err
}

func (src Sources) pullManifest(ctx context.Context, ref imageref.Reference) ([]byte, error) {
	repository := src.Registries.Repository(ref, nil)
	d, err := repository.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	data, err := oci.ReadAll(ctx, repository, d, oci.MaxManifestSize)
	if err != nil {
		return nil, err
	}
	_, err = src.Store.Put(bytes.NewReader(data))
	return data, err
}

// reader returns a reader that pulls from ref's repository whatever the store lacks.
func (src Sources) reader(ctx context.Context, ref imageref.Reference) reader {
	return reader{
		manifest: func(digest store.Digest) ([]byte, error) {
			return src.manifest(ctx, imageref.Reference{Registry: ref.Registry, Repository: ref.Repository, Digest: digest})
		},
		config: func(d oci.Descriptor) ([]byte, error) {
			item, err := src.item(ctx, ref, d)
			if err != nil {
				return nil, err
			}
			item.MaxSize = maxConfigSize
			if _, err := src.Fetcher.Get(ctx, item); err != nil {
				return nil, err
			}
			return src.Store.Read(d.Digest, maxConfigSize)
		},
	}
}

func (src Sources) item(ctx context.Context, ref imageref.Reference, d oci.Descriptor) (fetch.Item, error) {
	return src.Registries.Repository(ref, nil).Item(ctx, ref.Name()+" "+d.Digest.Short(), d.Blob())
}

// incomplete hides ErrNotFound for a part of an image, because callers skip an image that does not exist at all.
func incomplete(err error) error {
	if errors.Is(err, registry.ErrNotFound) {
		return failure.Network.Errorf("%s\nthe image is known to exist, so the registry or mirror has lost this or never held it; restore it, or %s", err.Error(), relock)
	}
	return err
}

// locked returns the part of image for arch, and verifies it against the lock.
func (r reader) locked(image lock.Image, arch rke2.Arch) (*selection, error) {
	if image.Digest == "" {
		return nil, failure.Input.Errorf("the lock has no digest for the image %s; %s", image.Ref, relock)
	}
	s, err := r.selectFor(image.Digest, arch)
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", image.Ref, incomplete(err))
	}
	if s == nil || s.manifest().Digest != image.Manifests[arch] {
		return nil, failure.Verification.Errorf("image %s: the lock pins %s for %s, which is not what %s gives a node; %s", image.Ref, image.Manifests[arch], arch, image.Digest, relock)
	}
	// A delta omits the blobs that the lock lists, so the list must be exact. A disk's base has no list.
	if listed, ok := image.Blobs[arch]; ok && !slices.Equal(listed, s.parts()) {
		return nil, failure.Verification.Errorf("image %s: the blobs that the lock lists for %s are not those of %s; %s", image.Ref, arch, image.Digest, relock)
	}
	return s, nil
}
