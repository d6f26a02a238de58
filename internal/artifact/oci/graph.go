package oci

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const (
	maxDepth     = 8
	maxManifests = 10_000
	maxMetadata  = 64 << 20
)

// Content is a small piece of content, held in memory.
type Content struct {
	Descriptor
	Data []byte
}

// NewContent describes data and keeps it.
func NewContent(mediaType string, data []byte) Content {
	return Content{Descriptor: Describe(mediaType, data), Data: data}
}

// Graph is all that some manifests refer to, each piece once.
type Graph struct {
	// Manifests, indexes included, have been verified. Each comes after its children.
	Manifests []Content
	// Blobs are the configs and layers, which have not been opened.
	Blobs []Descriptor
}

// Walk reads the manifests under roots. Layers are opaque, whatever their media
// type: only the children of an index are followed.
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

// node is a manifest or an index. What it holds decides what is followed, since
// no signature covers the media type in a root's descriptor.
type node struct {
	MediaType string       `json:"mediaType"`
	Manifests []Descriptor `json:"manifests"`
	Config    *Descriptor  `json:"config"`
	Layers    []Descriptor `json:"layers"`
}

func (w *walker) visit(ctx context.Context, d Descriptor, depth int) error {
	if w.manifests[d.Blob()] {
		return nil
	}
	w.manifests[d.Blob()] = true
	if depth > maxDepth {
		return failure.Verification.Errorf("%s: indexes are nested more than %d deep", d.Digest, maxDepth)
	}
	data, err := ReadAll(ctx, w.src, d, MaxManifestSize)
	if err != nil {
		return err
	}
	if w.metadata += d.Size; w.metadata > maxMetadata || len(w.manifests) > maxManifests {
		return failure.Verification.Errorf("%s: over the limit of %d manifests or %d MiB of them", d.Digest, maxManifests, maxMetadata>>20)
	}
	var n node
	if err := json.Unmarshal(data, &n); err != nil {
		return failure.Verification.Errorf("manifest %s is malformed: %w", d.Digest, err)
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
	if n.Config != nil {
		n.Layers = slices.Insert(n.Layers, 0, *n.Config)
	}
	for _, blob := range n.Layers {
		if err := w.addBlob(blob); err != nil {
			return err
		}
	}
	w.graph.Manifests = append(w.graph.Manifests, Content{Descriptor: d, Data: data})
	return nil
}

func (w *walker) addBlob(d Descriptor) error {
	if w.blobs[d.Blob()] {
		return nil
	}
	w.blobs[d.Blob()] = true
	if d.IsManifest() {
		// A registry keeps a layer with the blobs, even one that holds a manifest.
		d.MediaType = "application/octet-stream"
	}
	w.graph.Blobs = append(w.graph.Blobs, d)
	return d.Check()
}

// OpenRequired opens content that something refers to, so that its absence is damage.
func OpenRequired(ctx context.Context, src Source, d Descriptor) (io.ReadCloser, error) {
	r, err := src.Open(ctx, d)
	if errors.Is(err, fs.ErrNotExist) && !errors.Is(err, failure.Verification) {
		return nil, failure.Verification.Errorf("%s is missing: %w", d.Name(), err)
	}
	return r, err
}

// mediaType makes up for old manifests, which need not state theirs.
func (n node) mediaType() string {
	switch {
	case n.MediaType != "":
		return n.MediaType
	case n.Manifests != nil:
		return MediaTypeIndex
	}
	return MediaTypeManifest
}
