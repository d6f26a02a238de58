package image

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Layers pulls an image for arch and returns its layers, lowest first.
func Layers(ctx context.Context, src Sources, image lock.Image, arch rke2.Arch) ([]oci.Descriptor, error) {
	ref, err := imageref.Parse(image.Ref)
	if err != nil {
		return nil, err
	}
	s, err := src.reader(ctx, ref).locked(image, arch)
	if err != nil {
		return nil, err
	}
	return s.layers, Fetch(ctx, src, []lock.Image{image})
}

// InLayout finds the only image for arch in an OCI layout. read returns a small file by its path in the layout.
func InLayout(read func(name string) ([]byte, error), arch rke2.Arch) (manifest store.Digest, layers []oci.Descriptor, err error) {
	data, err := read("index.json")
	if err != nil {
		return "", nil, err
	}
	var index oci.Index
	if err := json.Unmarshal(data, &index); err != nil {
		return "", nil, failure.Input.Errorf("its index.json is malformed (%w); export the image again", err)
	}
	blob := func(digest store.Digest) ([]byte, error) {
		data, err := read(memberName(digest))
		if err == nil && store.BlobOf(data).Digest != digest {
			err = failure.Verification.Errorf("its blob %s is damaged; export the image again", digest)
		}
		return data, err
	}
	r := reader{manifest: blob, config: func(d oci.Descriptor) ([]byte, error) { return blob(d.Digest) }}
	found := map[store.Digest][]oci.Descriptor{}
	for _, entry := range index.Manifests {
		if entry.ArtifactType != "" || entry.Platform != nil && !runsOn(*entry.Platform, arch) {
			continue
		}
		if err := entry.Check(); err != nil {
			return "", nil, err
		}
		s, err := r.selectFor(entry.Digest, arch)
		if err != nil {
			return "", nil, err
		}
		if s != nil {
			found[s.manifest().Digest] = s.layers
		}
	}
	if len(found) != 1 {
		return "", nil, failure.Input.Errorf("it holds %d images for %s; export exactly one to a new place", len(found), arch)
	}
	manifest = slices.Collect(maps.Keys(found))[0]
	return manifest, found[manifest], nil
}
