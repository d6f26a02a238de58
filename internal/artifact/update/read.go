package update

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Update is an opened update. All that is read from it is checked against Root's digest, but not its signature.
type Update struct {
	oci.MultiArch
	Source oci.Source

	bases []*Update
}

// Open reads the index at root.
func Open(ctx context.Context, src oci.Source, root oci.Descriptor) (*Update, error) {
	index, err := oci.OpenMultiArch(ctx, src, root, ArtifactType, "update")
	if err != nil {
		return nil, err
	}
	return &Update{MultiArch: index, Source: src}, nil
}

// Platform is one architecture's part of an update.
type Platform struct {
	Config

	source      oci.Source
	bases       []*Update
	root, image []oci.Descriptor
	borrowed    map[store.Blob]place
}

// Chunks lists the root's chunks and then the kernel image's. A chunk may occur more than once.
func (p *Platform) Chunks() []oci.Descriptor { return slices.Concat(p.root, p.image) }

// Platforms reads every architecture's part.
func (u *Update) Platforms(ctx context.Context) ([]*Platform, error) {
	return oci.ReadEachArch(ctx, u.MultiArch, u.Platform)
}

// Platform reads one architecture's manifests and config, and no chunk.
func (u *Update) Platform(ctx context.Context, arch rke2.Arch) (*Platform, error) {
	manifests, err := u.Manifests(arch)
	if err != nil {
		return nil, err
	}
	p := &Platform{source: u.Source, bases: u.bases, borrowed: map[store.Blob]place{}}
	for _, listed := range manifests {
		manifest, err := oci.ReadJSON[oci.Manifest](ctx, u.Source, listed, oci.MaxManifestSize)
		if err == nil && p.Version == 0 {
			p.Config, err = readConfig(ctx, u.Source, manifest.Config)
		}
		if err != nil {
			return nil, err
		}
		if err := p.addChunks(manifest.Layers); err != nil {
			return nil, invalid(arch, err)
		}
	}
	if p.Arch != arch {
		return nil, invalid(arch, fmt.Errorf("its config is for %.20q", p.Arch))
	}
	if err := p.check(oci.TotalSize(p.root), oci.TotalSize(p.image)); err != nil {
		return nil, invalid(arch, err)
	}
	return p, nil
}

func invalid(arch rke2.Arch, cause error) error {
	return failure.Verification.Errorf("the update for %s is invalid: %w; build it again", arch, cause)
}

func readConfig(ctx context.Context, src oci.Source, d oci.Descriptor) (Config, error) {
	const remedy = "use a newer program; a node gets one from an update that an older bundler built with a newer --node-binary"
	if d.MediaType != configType {
		return Config{}, failure.Input.Errorf("the update's format is %.100q, and this program reads %s; %s", d.MediaType, configType, remedy)
	}
	data, err := oci.ReadAll(ctx, src, d, maxConfigSize)
	if err != nil {
		return Config{}, err
	}
	var c Config
	switch err := json.Unmarshal(data, &c); {
	case c.Version > version:
		return Config{}, failure.Input.Errorf("the update has version %d of its format, and this program reads version %d; %s", c.Version, version, remedy)
	case err != nil:
		return Config{}, failure.Verification.Errorf("the update's config is malformed: %w; build it again", err)
	case c.Version < plainVersion:
		return Config{}, failure.Verification.Errorf("the update's config has no version; build it again")
	}
	return c, nil
}

// addChunks ignores layers of other types, which a later release may add.
func (p *Platform) addChunks(layers []oci.Descriptor) error {
	for _, layer := range layers {
		switch layer.MediaType {
		case rootChunkType:
			p.root = append(p.root, layer)
		case imageChunkType:
			p.image = append(p.image, layer)
		default:
			continue
		}
		if err := layer.Check(); err != nil {
			return err
		}
		if layer.Size == 0 || layer.Size > maxChunk {
			return fmt.Errorf("its chunk %s has %d bytes, and must have from 1 byte to %d MiB", layer.Digest, layer.Size, maxChunk>>20)
		}
	}
	if len(p.root)+len(p.image) > maxChunks {
		return fmt.Errorf("it has more than %d chunks", maxChunks)
	}
	return nil
}
