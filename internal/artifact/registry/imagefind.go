package registry

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/store"
)

// maxVisits bounds the manifests that are fetched in search of one image under a tag.
const maxVisits = 64

// Sought identifies the image of one platform, however its layers are packed.
type Sought struct {
	Arch   string
	Config store.Digest
	// Layers has a digest for each layer that is known to be right, such as that of its file in an archive. It saves
	// requests, and an entry may be empty.
	Layers []store.Digest
}

// Held is a Sought image as a registry has it.
type Held struct {
	// Manifests has the image's manifest, and then each index on the way up to the tag.
	Manifests []oci.Content
	// Blobs are the config and the layers.
	Blobs []oci.Descriptor
	// Lost has those of Blobs that the repository lacks, or that cannot be checked because it lacks the config.
	Lost map[store.Digest]bool
}

// Find returns nil unless the tag leads to a manifest with the sought config, whose layers unpack to what the config
// says. It downloads a layer only if neither its digest nor a note of Compress shows that.
func (p *ImagePush) Find(ctx context.Context, repository, tag string, s Sought) (*Held, error) {
	f := finder{push: p, to: p.at(repository), sought: s}
	held, err := f.under(ctx, tag)
	return held, f.to.failed(err)
}

type finder struct {
	push   *ImagePush
	to     *destination
	sought Sought
	visits int
}

func (f *finder) under(ctx context.Context, selector string) (*Held, error) {
	f.visits++
	m, err := f.to.manifest(ctx, selector)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	doc, err := m.Decode()
	if err != nil {
		return nil, err
	}
	if !m.IsIndex() {
		return f.compare(ctx, m, doc)
	}
	for _, child := range doc.Manifests {
		if f.visits >= maxVisits || child.Check() != nil || child.Platform != nil && child.Platform.Architecture != f.sought.Arch {
			continue
		}
		held, err := f.under(ctx, string(child.Digest))
		if err != nil {
			return nil, err
		}
		if held != nil {
			held.Manifests = append(held.Manifests, m)
			return held, nil
		}
	}
	return nil, nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (f *finder) compare(ctx context.Context, m oci.Content, doc oci.Node) (*Held, error) {
	if doc.Config == nil || doc.Config.Digest != f.sought.Config || len(doc.Layers) != len(f.sought.Layers) ||
		slices.ContainsFunc(doc.Blobs(), func(d oci.Descriptor) bool { return d.Check() != nil }) {
		return nil, nil
	}
	held := &Held{Manifests: []oci.Content{m}, Blobs: doc.Blobs(), Lost: map[store.Digest]bool{}}
	for _, d := range held.Blobs {
		state, err := f.to.look(ctx, d)
		if err != nil {
			return nil, err
		}
		if state == lacking {
			held.Lost[d.Digest] = true
		}
	}
	if same, err := f.sameLayers(ctx, doc, held.Lost); !same {
		return nil, err
	}
	f.push.notePackings(f.to, doc.Layers)
	return held, nil
}

// sameLayers passes over lost layers, since nobody can pull such an image anyway.
func (f *finder) sameLayers(ctx context.Context, doc oci.Node, lost map[store.Digest]bool) (bool, error) {
	var plain []store.Digest
	for i, layer := range doc.Layers {
		if standsFor(layer, f.sought.Layers[i]) || lost[layer.Digest] {
			continue
		}
		if lost[doc.Config.Digest] {
			lost[layer.Digest] = true
			continue
		}
		if plain == nil {
			config, err := oci.ReadJSON[archive.ImageConfig](ctx, f.to.Repository, *doc.Config, oci.MaxManifestSize)
			if err != nil || len(config.RootFS.DiffIDs) != len(doc.Layers) {
				return false, err
			}
			plain = config.RootFS.DiffIDs
		}
		if standsFor(layer, plain[i]) {
			continue
		}
		if same, err := f.to.unpacksTo(ctx, layer, plain[i]); !same {
			return false, err
		}
	}
	return true, nil
}

// unpacksTo downloads a layer. One that cannot be decompressed is another layer, and no error.
func (to *destination) unpacksTo(ctx context.Context, layer oci.Descriptor, want store.Digest) (bool, error) {
	body, err := to.Open(ctx, layer)
	if err != nil {
		return false, err
	}
	defer body.Close()
	var hasher store.Hasher
	plain, err := archive.Sniff(body)
	if err == nil {
		defer plain.Close()
		_, err = io.Copy(&hasher, io.LimitReader(plain, archive.Images.Bytes))
	}
	if errors.Is(err, failure.Network) || ctx.Err() != nil {
		return false, err
	}
	return err == nil && hasher.Blob().Digest == want, nil
}
