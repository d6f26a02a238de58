// Package treeimage writes a node's tree as an ordinary OCI image, for `COPY --from` into an operating system's image.
package treeimage

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/store"
)

// annotationRole holds the tree's role. Open recognises these images by it.
const annotationRole = "bundler.tree.role"

// ErrOther reports content that Write did not make.
var ErrOther = errors.New("not an image of a node's tree")

// Image describes a tree image, from its index.
type Image struct {
	Name, Version string
	Role          rke2.Role
	Arches        []rke2.Arch
}

// Open reads the index at root.
func Open(ctx context.Context, src oci.Source, root oci.Descriptor) (*Image, error) {
	if !root.IsIndex() || root.ArtifactType != "" {
		return nil, ErrOther
	}
	index, err := oci.ReadJSON[oci.Index](ctx, src, root, oci.MaxManifestSize)
	if err != nil {
		return nil, err
	}
	image := &Image{Name: index.Annotations[oci.AnnotationTitle], Version: index.Annotations[v1.AnnotationVersion], Role: rke2.Role(index.Annotations[annotationRole])}
	if image.Role == "" {
		return nil, ErrOther
	}
	for _, manifest := range index.Manifests {
		if manifest.Platform != nil {
			image.Arches = append(image.Arches, rke2.Arch(manifest.Platform.Architecture))
		}
	}
	return image, nil
}

// Write adds an image of the default role's tree to w, and returns its index. It reads the parts' content from blobs,
// and stores the new layers there. The same parts give the same digest.
func Write(ctx context.Context, w *oci.Writer, blobs *store.Store, parts []bundle.Part) (oci.Descriptor, error) {
	first := parts[0].Config
	index := oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex, Annotations: map[string]string{
		oci.AnnotationTitle: first.Name, v1.AnnotationVersion: first.RKE2.Version.String(), annotationRole: string(first.RKE2.Role),
	}}
	for _, part := range parts {
		manifest, err := writePart(ctx, w, blobs, part)
		if err != nil {
			return oci.Descriptor{}, err
		}
		index.Manifests = append(index.Manifests, manifest)
	}
	return w.PutJSON(oci.MediaTypeIndex, index, oci.MaxManifestSize)
}

type config struct {
	oci.Platform
	Config struct{} `json:"config"`
	RootFS struct {
		Type    string         `json:"type"`
		DiffIDs []store.Digest `json:"diff_ids"`
	} `json:"rootfs"`
	// History is optional, but some image builders count a base image's layers by it.
	History []step `json:"history"`
}

type step struct {
	CreatedBy string `json:"created_by"`
}

// heldForSecrets keeps RKE2 from starting without the secrets that the role needs, which no image holds.
func heldForSecrets(part bundle.Part, blobs *store.Store) (bundle.Part, error) {
	role := part.Config.RKE2.Role
	if len(secretspec.Needed(part.Config.Secrets, role)) == 0 {
		return part, nil
	}
	hold := hostunits.HoldUntilApplied(role)
	part.Config.Entries = append(slices.Clone(part.Config.Entries), bundle.Entry{Entry: hold.Entry})
	_, err := blobs.Put(bytes.NewReader(hold.Content))
	return part, err
}

func writePart(ctx context.Context, w *oci.Writer, blobs *store.Store, part bundle.Part) (oci.Descriptor, error) {
	part, err := heldForSecrets(part, blobs)
	if err != nil {
		return oci.Descriptor{}, err
	}
	platform, err := part.Open(blobs)
	if err != nil {
		return oci.Descriptor{}, err
	}
	entries, err := platform.Tree(platform.RKE2.Role)
	if err != nil {
		return oci.Descriptor{}, err
	}
	layers, err := plan(entries)
	if err != nil {
		return oci.Descriptor{}, err
	}

	c := config{Platform: oci.Platform{OS: "linux", Architecture: string(platform.Arch)}}
	c.RootFS.Type, c.RootFS.DiffIDs = "layers", make([]store.Digest, len(layers))
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Layers: make([]oci.Descriptor, len(layers))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, layer := range layers {
		c.History = append(c.History, step{"bundler build"})
		group.Go(func() error {
			blob, diffID, err := layer.store(ctx, platform, blobs)
			if err != nil {
				return err
			}
			manifest.Layers[i], c.RootFS.DiffIDs[i] = oci.Descriptor{MediaType: v1.MediaTypeImageLayerGzip, Digest: blob.Digest, Size: blob.Size}, diffID
			return w.Link(blobs, blob)
		})
	}
	if err := group.Wait(); err != nil {
		return oci.Descriptor{}, err
	}
	if manifest.Config, err = w.PutJSON(v1.MediaTypeImageConfig, c, oci.MaxManifestSize); err != nil {
		return oci.Descriptor{}, err
	}
	d, err := w.PutJSON(oci.MediaTypeManifest, manifest, oci.MaxManifestSize)
	d.Platform = &c.Platform
	return d, err
}
