package image

import (
	"encoding/json"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Architecture returns what the config of a fetched image names, in the part that the lock pins for arch.
// An index that was put together wrongly can offer it for another.
func Architecture(blobs *store.Store, image lock.Image, arch rke2.Arch) (string, error) {
	stored := storedIn(blobs)
	selected, err := stored.locked(image, arch)
	if err != nil {
		return "", err
	}
	data, err := stored.config(selected.config)
	if err != nil {
		return "", err
	}
	var platform oci.Platform
	if err := json.Unmarshal(data, &platform); err != nil {
		return "", failure.Verification.Errorf("image %s: its config %s is malformed (%w); %s", image.Ref, selected.config.Digest, err, republish)
	}
	return platform.Architecture, nil
}

// storedIn reads what Fetch has stored, and makes no request.
func storedIn(blobs *store.Store) reader {
	return reader{
		manifest: func(digest store.Digest) ([]byte, error) { return blobs.Read(digest, oci.MaxManifestSize) },
		config:   func(d oci.Descriptor) ([]byte, error) { return blobs.Read(d.Digest, maxConfigSize) },
	}
}
