// Package oci reads, writes, copies and verifies signed OCI content. It does not interpret layers or use the network.
package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Media types of the OCI image specification and of Docker's older one.
const (
	MediaTypeIndex          = v1.MediaTypeImageIndex
	MediaTypeManifest       = v1.MediaTypeImageManifest
	MediaTypeEmpty          = v1.MediaTypeEmptyJSON
	MediaTypeDockerIndex    = "application/vnd.docker.distribution.manifest.list.v2+json"
	MediaTypeDockerManifest = "application/vnd.docker.distribution.manifest.v2+json"
)

// Annotations of the OCI image specification.
const (
	// AnnotationRefName holds a tag, in a layout's index.json.
	AnnotationRefName = v1.AnnotationRefName
	// AnnotationTitle holds a layer's file name.
	AnnotationTitle = v1.AnnotationTitle
)

// AnnotationImageName holds the exact name under which containerd imports an image.
const AnnotationImageName = "io.containerd.image.name"

// DefaultTag names content that was given no tag.
const DefaultTag = "latest"

// MaxManifestSize is the most that registries accept, and so the most that we read.
const MaxManifestSize = 4 << 20

// Descriptor points at content.
type Descriptor struct {
	MediaType    string            `json:"mediaType"`
	ArtifactType string            `json:"artifactType,omitempty"`
	Digest       store.Digest      `json:"digest"`
	Size         int64             `json:"size"`
	Platform     *Platform         `json:"platform,omitempty"`
	Annotations  map[string]string `json:"annotations,omitempty"`
}

// Platform is the machine that a manifest is for.
type Platform struct {
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
	Variant      string `json:"variant,omitempty"`
}

// Describe returns the descriptor of data.
func Describe(mediaType string, data []byte) Descriptor {
	blob := store.BlobOf(data)
	return Descriptor{MediaType: mediaType, Digest: blob.Digest, Size: blob.Size}
}

// Blob identifies the content that d points at.
func (d Descriptor) Blob() store.Blob { return store.Blob{Digest: d.Digest, Size: d.Size} }

// TotalSize adds up the sizes of descriptors or contents.
func TotalSize[T interface{ Blob() store.Blob }](items []T) (size int64) {
	for _, item := range items {
		size += item.Blob().Size
	}
	return size
}

// IsIndex reports whether d points at an index.
func (d Descriptor) IsIndex() bool {
	return d.MediaType == MediaTypeIndex || d.MediaType == MediaTypeDockerIndex
}

// IsManifest reports whether d points at a manifest or an index, which registries keep apart from blobs.
func (d Descriptor) IsManifest() bool {
	return d.IsIndex() || d.MediaType == MediaTypeManifest || d.MediaType == MediaTypeDockerManifest
}

// Check refuses a descriptor that is unsafe to make a path or a URL from.
func (d Descriptor) Check() error {
	if _, err := store.ParseDigest(string(d.Digest)); err != nil {
		return failure.Verification.Errorf("damaged descriptor: %w", err)
	}
	if d.Size < 0 {
		return failure.Verification.Errorf("damaged descriptor: %s has size %d", d.Digest, d.Size)
	}
	return nil
}

// Name identifies the content in messages.
func (d Descriptor) Name() string { return d.describeBy(AnnotationTitle) }

func (d Descriptor) describeBy(annotation string) string {
	if name := d.Annotations[annotation]; name != "" {
		return fmt.Sprintf("%.200q (%s)", name, d.Digest)
	}
	return string(d.Digest)
}

// Manifest lists a config and layers.
type Manifest struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     string            `json:"mediaType,omitempty"`
	ArtifactType  string            `json:"artifactType,omitempty"`
	Config        Descriptor        `json:"config"`
	Layers        []Descriptor      `json:"layers"`
	Subject       *Descriptor       `json:"subject,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

// Index lists manifests.
type Index struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     string            `json:"mediaType,omitempty"`
	ArtifactType  string            `json:"artifactType,omitempty"`
	Manifests     []Descriptor      `json:"manifests"`
	Subject       *Descriptor       `json:"subject,omitempty"`
	Annotations   map[string]string `json:"annotations,omitempty"`
}

// Source holds content. It is a layout, an export or a repository in a registry.
type Source interface {
	// Open streams a manifest or a blob. If the content is wrong, Read returns a *store.MismatchError instead of the
	// last bytes. If it is absent, the error matches fs.ErrNotExist.
	Open(ctx context.Context, d Descriptor) (io.ReadCloser, error)
	// Signatures lists all referrers of subject, signatures or not, and the manifests under its LegacyTags.
	Signatures(ctx context.Context, subject Descriptor) ([]Descriptor, error)
}

// ReadAll returns verified content. It refuses content of more than limit bytes without reading it.
func ReadAll(ctx context.Context, src Source, d Descriptor, limit int64) ([]byte, error) {
	if d.Size > limit {
		return nil, failure.Verification.Errorf("%s has a size of %d bytes, over the limit of %d for its kind", d.Name(), d.Size, limit)
	}
	r, err := OpenRequired(ctx, src, d)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// ReadJSON decodes verified content of at most limit bytes.
func ReadJSON[T any](ctx context.Context, src Source, d Descriptor, limit int64) (T, error) {
	var value T
	data, err := ReadAll(ctx, src, d, limit)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, failure.Verification.Errorf("%s is malformed: %w", d.Name(), err)
	}
	return value, nil
}

// Verified wraps r so that it checks the content as Source.Open requires. Errors are prefixed with name.
func Verified(ctx context.Context, r io.ReadCloser, want store.Blob, name string) io.ReadCloser {
	return &verified{ctx: ctx, r: store.Verify(r, want), Closer: r, name: name}
}

type verified struct {
	io.Closer
	ctx  context.Context
	r    io.Reader
	name string
}

func (v *verified) Read(p []byte) (int, error) {
	if err := v.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := v.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s: %w", v.name, err)
	}
	return n, err
}
