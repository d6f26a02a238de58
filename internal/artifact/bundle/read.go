package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const maxDocumentSize = 64 << 20

// Bundle is an opened bundle. All that is read from it is checked against Root's digest; Verify checks the signature.
type Bundle struct {
	oci.MultiArch
	Source oci.Signable
}

// Open reads the index at root.
func Open(ctx context.Context, src oci.Signable, root oci.Descriptor) (*Bundle, error) {
	index, err := oci.OpenMultiArch(ctx, src, root, ArtifactType, "bundle")
	if err != nil {
		return nil, err
	}
	return &Bundle{MultiArch: index, Source: src}, nil
}

// Verified is what Verify found.
type Verified struct {
	Key *sign.PublicKey
	oci.Totals
}

// Verify checks that one of keys signed the bundle, that a node can read it, and that every byte is as signed.
func (b *Bundle) Verify(ctx context.Context, keys []*sign.PublicKey, progress oci.Progress) (Verified, error) {
	key, err := oci.VerifySignature(ctx, b.Source, b.Root, keys)
	if err != nil {
		return Verified{}, err
	}
	if _, err := b.Platforms(ctx); err != nil {
		return Verified{}, err
	}
	totals, err := oci.VerifyContent(ctx, b.Source, b.Root, progress)
	return Verified{Key: key, Totals: totals}, err
}

// Platform is one architecture's part of a bundle.
type Platform struct {
	Config
	Manifest oci.Descriptor
	Layers   []oci.Descriptor

	source   oci.Source
	open     func(context.Context, oci.Descriptor) (io.ReadCloser, error)
	byDigest map[store.Digest]oci.Descriptor
}

// Platforms reads every architecture's part.
func (b *Bundle) Platforms(ctx context.Context) ([]*Platform, error) {
	return oci.ReadEachArch(ctx, b.MultiArch, b.Platform)
}

// Platform reads one architecture's part.
func (b *Bundle) Platform(ctx context.Context, arch rke2.Arch) (*Platform, error) {
	manifests, err := b.Manifests(arch)
	if err != nil {
		return nil, err
	}
	manifest, err := oci.ReadJSON[oci.Manifest](ctx, b.Source, manifests[0], oci.MaxManifestSize)
	if err != nil {
		return nil, err
	}
	if manifest.Config.MediaType != ConfigType {
		return nil, failure.Input.Errorf("the bundle's format is %.100q, but this bundler reads %s; use a newer bundler", manifest.Config.MediaType, ConfigType)
	}
	data, err := oci.ReadAll(ctx, b.Source, manifest.Config, maxConfigSize)
	if err != nil {
		return nil, err
	}

	p := &Platform{Manifest: manifests[0], Layers: manifest.Layers, source: b.Source, open: b.Source.Open}
	// Ignoring a field from a later release could leave the node only partly installed.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&p.Config); err != nil {
		return nil, failure.Input.Errorf("the bundle's config is not one that this bundler reads (%w); use the bundler that built it, or a newer one", err)
	}
	if err := p.index(arch); err != nil {
		return nil, failure.Verification.Errorf("the bundle's %s config is invalid: %w", arch, err)
	}
	return p, nil
}

// index maps the layers by digest, and refuses a config that a node could not install.
func (p *Platform) index(arch rke2.Arch) error {
	p.byDigest = map[store.Digest]oci.Descriptor{}
	for _, layer := range p.Layers {
		p.byDigest[layer.Digest] = layer
	}
	if p.Arch != arch {
		return fmt.Errorf("it is for %.20q", p.Arch)
	}
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		if _, err := p.Tree(role); err != nil {
			return err
		}
	}
	for _, entry := range p.Entries {
		if !entry.For(rke2.Server) && !entry.For(rke2.Agent) {
			return fmt.Errorf("%.200q is for the unknown role %.20q", entry.Path, entry.Role)
		}
		if err := entry.check(); err != nil {
			return err
		}
		for _, piece := range entry.pieces() {
			if layer, ok := p.byDigest[piece.Digest]; !ok || entry.Archive == "" && layer.Size != piece.Size {
				return fmt.Errorf("no layer holds the content of %s", entry.Path)
			}
		}
	}
	return nil
}

// Layer returns the layer that an entry names.
func (p *Platform) Layer(digest store.Digest) oci.Descriptor { return p.byDigest[digest] }

// Through returns a copy of p that reads its layers with open, which must verify them as Source.Open does.
func (p Platform) Through(open func(context.Context, oci.Descriptor) (io.ReadCloser, error)) *Platform {
	p.open = open
	return &p
}

// Size returns the bytes of the platform's layers.
func (p *Platform) Size() int64 { return oci.TotalSize(p.Layers) }

// Document returns the lock or the SBOM, by its media type.
func (p *Platform) Document(ctx context.Context, mediaType string) ([]byte, error) {
	i := slices.IndexFunc(p.Layers, func(d oci.Descriptor) bool { return d.MediaType == mediaType })
	if i < 0 {
		return nil, failure.Verification.Errorf("the bundle has no layer of type %s", mediaType)
	}
	return oci.ReadAll(ctx, p.source, p.Layers[i], maxDocumentSize)
}

// Has reports whether one of the layers has a media type.
func (p *Platform) Has(mediaType string) bool {
	return slices.ContainsFunc(p.Layers, func(d oci.Descriptor) bool { return d.MediaType == mediaType })
}
