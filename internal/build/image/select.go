package image

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	maxIndexDepth = 8
	maxConfigSize = 16 << 20

	mediaTypeDockerConfig = "application/vnd.docker.container.image.v1+json"
	mediaTypeConfig       = "application/vnd.oci.image.config.v1+json"
)

// document is an index or a manifest.
type document struct {
	MediaType string           `json:"mediaType"`
	Manifests []oci.Descriptor `json:"manifests"`
	Config    oci.Descriptor   `json:"config"`
	Layers    []oci.Descriptor `json:"layers"`
}

func decodeDocument(data []byte) (doc document, _ error) {
	if err := json.Unmarshal(data, &doc); err != nil {
		return doc, failure.Verification.Errorf("the manifest %s is malformed (%w); %s", store.BlobOf(data).Digest, err, republish)
	}
	return doc, nil
}

// selection is the part of an image that one architecture runs.
type selection struct {
	// path leads from what the reference names, through any indexes, to the manifest.
	path   []oci.Descriptor
	config oci.Descriptor
	layers []oci.Descriptor
}

func (s *selection) manifest() oci.Descriptor { return s.path[len(s.path)-1] }

func (s *selection) blobs() []oci.Descriptor { return append([]oci.Descriptor{s.config}, s.layers...) }

// parts lists every blob that a bundle holds for the image, without duplicates.
func (s *selection) parts() []store.Blob {
	var parts []store.Blob
	seen := map[store.Blob]bool{}
	for _, d := range slices.Concat(s.path, s.blobs()) {
		if !seen[d.Blob()] {
			seen[d.Blob()], parts = true, append(parts, d.Blob())
		}
	}
	return parts
}

// reader returns an image's indexes, manifests and configs by digest.
type reader struct {
	manifest func(store.Digest) ([]byte, error)
	config   func(oci.Descriptor) ([]byte, error)
}

// selectFor walks from root to the manifest that containerd would choose on arch. It returns nil if there is none.
func (r reader) selectFor(root store.Digest, arch rke2.Arch) (*selection, error) {
	var s selection
	for next := (oci.Descriptor{Digest: root}); len(s.path) <= maxIndexDepth; {
		data, err := r.manifest(next.Digest)
		if err != nil {
			return nil, err
		}
		doc, err := decodeDocument(data)
		if err != nil {
			return nil, err
		}
		if len(s.path) == 0 {
			next = oci.Describe(doc.mediaType(), data)
		} else if err := checkSize(next, int64(len(data))); err != nil {
			return nil, err
		}
		s.path = append(s.path, next)
		if !next.IsIndex() {
			s.config, s.layers = doc.Config, doc.Layers
			return r.confirm(&s, arch)
		}
		i := bestFor(doc.Manifests, arch)
		if i < 0 {
			return nil, nil
		}
		next = doc.Manifests[i]
		if !next.IsManifest() {
			return nil, failure.Input.Errorf("its entry for %s is %.100q, which containerd cannot run; %s", arch, next.MediaType, republish)
		}
		if err := next.Check(); err != nil {
			return nil, err
		}
	}
	return nil, failure.Input.Errorf("its indexes are nested more than %d deep; %s", maxIndexDepth, republish)
}

// mediaType ignores the registry's Content-Type, so that a bundle does not depend on which mirror served the image.
func (d document) mediaType() string {
	if d.Manifests != nil {
		return cmp.Or(d.MediaType, oci.MediaTypeIndex)
	}
	return cmp.Or(d.MediaType, oci.MediaTypeManifest)
}

// confirm checks that s is a container image. It returns nil if its config names another platform than arch.
func (r reader) confirm(s *selection, arch rke2.Arch) (*selection, error) {
	if kind := s.config.MediaType; kind != mediaTypeConfig && kind != mediaTypeDockerConfig {
		return nil, failure.Input.Errorf("it is not a container image, but a chart or another artifact (its config is %.100q); correct the reference, or list it under images.exclude", kind)
	}
	for _, blob := range s.blobs() {
		if err := blob.Check(); err != nil {
			return nil, err
		}
		if blob.Size == 0 && blob.Blob() != empty {
			return nil, failure.Verification.Errorf("%s is listed with no size; %s", blob.Digest, republish)
		}
	}
	if s.manifest().Platform == nil {
		if platform, err := r.platform(s.config); err != nil || !runsOn(platform, arch) {
			return nil, err
		}
	}
	for _, layer := range s.layers {
		switch kind := layer.MediaType; {
		case isForeign(layer):
			return nil, failure.Input.Errorf("its layer %s is foreign: it is kept outside the registry, and may not be redistributed; use an image with ordinary layers", layer.Digest)
		case !strings.HasPrefix(kind, "application/vnd.oci.image.layer.") && !strings.HasPrefix(kind, "application/vnd.docker.image.rootfs."):
			return nil, failure.Input.Errorf("it is not a container image (a layer is %.100q); correct the reference, or list it under images.exclude", kind)
		}
	}
	return s, nil
}

// bestFor returns the first entry for arch, else the first that names no platform, else -1.
func bestFor(entries []oci.Descriptor, arch rke2.Arch) int {
	if i := slices.IndexFunc(entries, func(d oci.Descriptor) bool { return d.Platform != nil && runsOn(*d.Platform, arch) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(entries, func(d oci.Descriptor) bool { return d.Platform == nil })
}

var baselineVariants = map[rke2.Arch][]string{rke2.AMD64: {"", "v1"}, rke2.ARM64: {"", "8", "v8", "v8.0"}}

// runsOn reports whether every machine of arch can run platform. containerd's fallback to 32 bits does not count.
func runsOn(platform oci.Platform, arch rke2.Arch) bool {
	named, err := rke2.ParseArch(platform.Architecture)
	return err == nil && named == arch && strings.EqualFold(cmp.Or(platform.OS, "linux"), "linux") &&
		slices.Contains(baselineVariants[arch], strings.ToLower(platform.Variant))
}

func checkSize(d oci.Descriptor, size int64) error {
	if d.Size != size {
		return failure.Verification.Errorf("%s is listed with %d bytes but has %d, so containerd would refuse it; %s", d.Digest, d.Size, size, republish)
	}
	return nil
}

// Architecture returns the architecture in the config of the manifest pinned for arch. A faulty index may disagree.
func Architecture(blobs *store.Store, image lock.Image, arch rke2.Arch) (string, error) {
	stored := storedIn(blobs)
	config, err := stored.configOf(image, arch)
	if err != nil {
		return "", err
	}
	platform, err := stored.platform(config)
	if err != nil {
		return "", fmt.Errorf("image %s: %w", image.Ref, err)
	}
	return platform.Architecture, nil
}

// configOf goes by the lock's list of blobs if there is one, which Fetch has checked. The config follows the manifest.
func (r reader) configOf(image lock.Image, arch rke2.Arch) (oci.Descriptor, error) {
	listed := image.Blobs[arch]
	at := slices.IndexFunc(listed, func(blob store.Blob) bool { return blob.Digest == image.Manifests[arch] })
	if at >= 0 && at+1 < len(listed) {
		return oci.Descriptor{Digest: listed[at+1].Digest, Size: listed[at+1].Size}, nil
	}
	selected, err := r.locked(image, arch)
	if err != nil {
		return oci.Descriptor{}, err
	}
	return selected.config, nil
}

// platform reads the platform that an image's config declares.
func (r reader) platform(config oci.Descriptor) (platform oci.Platform, err error) {
	data, err := r.config(config)
	if err != nil {
		return platform, err
	}
	if err := json.Unmarshal(data, &platform); err != nil {
		return platform, failure.Verification.Errorf("its config %s is malformed (%w); %s", config.Digest, err, republish)
	}
	return platform, nil
}

// storedIn returns a reader of what Fetch has stored. It makes no request.
func storedIn(blobs *store.Store) reader {
	return reader{
		manifest: func(digest store.Digest) ([]byte, error) { return blobs.Read(digest, oci.MaxManifestSize) },
		config:   func(d oci.Descriptor) ([]byte, error) { return blobs.Read(d.Digest, maxConfigSize) },
	}
}
