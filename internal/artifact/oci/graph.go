package oci

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// MaxDepth limits how deeply indexes may be nested.
const MaxDepth = 8

const (
	maxManifests = 10_000
	maxMetadata  = 64 << 20
)

// Content is a small piece of content, held in memory.
type Content struct {
	Descriptor
	Data []byte
}

// NewContent returns data together with its descriptor.
func NewContent(mediaType string, data []byte) Content {
	return Content{Descriptor: Describe(mediaType, data), Data: data}
}

// Graph is everything that some manifests refer to, without duplicates.
type Graph struct {
	// Manifests, indexes included, have been verified. Each comes after its children.
	Manifests []Content
	// Blobs are the configs and layers, which have not been opened.
	Blobs []Descriptor
}

// Walk reads the manifests under roots. It follows only the children of an index, and never opens a layer.
func Walk(ctx context.Context, src Source, roots ...Descriptor) (Graph, error) {
	w := walker{src: src, manifests: map[store.Blob]bool{}, blobs: map[store.Blob]bool{}}
	for _, root := range roots {
		if err := w.visit(ctx, root, 1); err != nil {
			return Graph{}, err
		}
	}
	return w.graph, nil
}

type walker struct {
	src              Source
	graph            Graph
	manifests, blobs map[store.Blob]bool
	metadata         int64
}

// Node is a manifest or an index. Walk goes by its fields, since no signature covers a root descriptor's media type.
type Node struct {
	MediaType string       `json:"mediaType"`
	Manifests []Descriptor `json:"manifests"`
	Config    *Descriptor  `json:"config"`
	Layers    []Descriptor `json:"layers"`
}

// Decode decodes a manifest or an index.
func (c Content) Decode() (Node, error) {
	var n Node
	if err := json.Unmarshal(c.Data, &n); err != nil {
		return Node{}, failure.Verification.Errorf("manifest %s is malformed: %w", c.Digest, err)
	}
	return n, nil
}

// Blobs lists the config, if there is one, and then the layers.
func (n Node) Blobs() []Descriptor {
	if n.Config == nil {
		return n.Layers
	}
	return append([]Descriptor{*n.Config}, n.Layers...)
}

func (w *walker) visit(ctx context.Context, d Descriptor, depth int) error {
	if w.manifests[d.Blob()] {
		return nil
	}
	w.manifests[d.Blob()] = true
	if depth > MaxDepth {
		return failure.Verification.Errorf("%s: indexes are nested more than %d deep", d.Digest, MaxDepth)
	}
	data, err := ReadAll(ctx, w.src, d, MaxManifestSize)
	if err != nil {
		return err
	}
	w.metadata += d.Size
	if w.metadata > maxMetadata || len(w.manifests) > maxManifests {
		return failure.Verification.Errorf("%s: over the limit of %d manifests or %d MiB of them", d.Digest, maxManifests, maxMetadata>>20)
	}
	content := Content{Descriptor: d, Data: data}
	n, err := content.Decode()
	if err != nil {
		return err
	}
	if n.MediaType != "" && n.MediaType != d.MediaType {
		return failure.Verification.Errorf("manifest %s is listed as %.80q but is %.80q", d.Digest, d.MediaType, n.MediaType)
	}
	for _, child := range n.Manifests {
		if child.IsManifest() {
			err = w.visit(ctx, child, depth+1)
		} else {
			err = w.addBlob(child)
		}
		if err != nil {
			return err
		}
	}
	for _, blob := range n.Blobs() {
		if err := w.addBlob(blob); err != nil {
			return err
		}
	}
	w.graph.Manifests = append(w.graph.Manifests, content)
	return nil
}

func (w *walker) addBlob(d Descriptor) error {
	if w.blobs[d.Blob()] {
		return nil
	}
	w.blobs[d.Blob()] = true
	if d.IsManifest() {
		// Registries store a layer as a blob even if it holds a manifest, so it must not be requested as one.
		d.MediaType = "application/octet-stream"
	}
	w.graph.Blobs = append(w.graph.Blobs, d)
	return d.Check()
}

// OpenRequired is src.Open for content that a manifest refers to. Its absence is a verification failure.
func OpenRequired(ctx context.Context, src Source, d Descriptor) (io.ReadCloser, error) {
	r, err := src.Open(ctx, d)
	return r, missingIsDamage(d, err)
}

func missingIsDamage(d Descriptor, err error) error {
	if errors.Is(err, fs.ErrNotExist) && !errors.Is(err, failure.Verification) {
		return failure.Verification.Errorf("%s is missing: %w", d.Name(), err)
	}
	return err
}

// mediaType infers the type of an old manifest or index that does not state it.
func (n Node) mediaType() string {
	switch {
	case n.MediaType != "":
		return n.MediaType
	case n.Manifests != nil:
		return MediaTypeIndex
	}
	return MediaTypeManifest
}
