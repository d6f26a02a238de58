package plans

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/store"
)

const (
	configType = "application/vnd.oci.image.config.v1+json"
	layerType  = "application/vnd.oci.image.layer.v1.tar+gzip"
	// hostPath is the PATH on which a Job looks for the host's programs, once it has entered the host.
	hostPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Content is what goes into the image. The same content always gives the same digest.
type Content struct {
	// Carries describes the exports and the sites in one line.
	Carries  string
	Programs map[rke2.Arch][]byte
	// Exports has rolloutspec.BundleFile, rolloutspec.UpdateFile, both or neither.
	Exports map[string]*export.Plan
	Sites   []*site.File
}

// Image is an image whose parts are in a store.
type Image struct {
	Index     oci.Descriptor
	blobs     *store.Store
	parts     []store.Blob
	manifests map[rke2.Arch]store.Digest
}

type config struct {
	oci.Platform
	Config struct{ Entrypoint, Env []string } `json:"config"`
	RootFS struct {
		Type    string         `json:"type"`
		DiffIDs []store.Digest `json:"diff_ids"`
	} `json:"rootfs"`
}

// NewImage makes the image in blobs. Its architectures share all layers but the program's.
func NewImage(ctx context.Context, blobs *store.Store, c Content) (*Image, error) {
	i := &Image{blobs: blobs, manifests: map[rke2.Arch]store.Digest{}}
	var shared []layer
	for _, name := range slices.Sorted(maps.Keys(c.Exports)) {
		// Nearly all of an export is compressed already.
		l, err := i.putLayer(gzip.NoCompression, member{name, 0o644, c.Exports[name].Size, func(w io.Writer) error { return c.Exports[name].Stream(ctx, w, nil) }})
		if err != nil {
			return nil, err
		}
		shared = append(shared, l)
	}
	if len(c.Sites) > 0 {
		l, err := i.putSites(c.Sites)
		if err != nil {
			return nil, err
		}
		shared = append(shared, l)
	}
	index := oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex, Annotations: map[string]string{rolloutspec.AnnotationCarries: c.Carries}}
	for _, arch := range slices.Sorted(maps.Keys(c.Programs)) {
		manifest, err := i.putPlatform(arch, c.Programs[arch], shared)
		if err != nil {
			return nil, err
		}
		index.Manifests, i.manifests[arch] = append(index.Manifests, manifest), manifest.Digest
	}
	var err error
	i.Index, err = putJSON(i, oci.MediaTypeIndex, index)
	return i, err
}

// AddTo puts every part of the image into a layout.
func (i *Image) AddTo(w *oci.Writer) error {
	for _, blob := range i.parts {
		if err := w.Link(i.blobs, blob); err != nil {
			return err
		}
	}
	return nil
}

func (i *Image) putPlatform(arch rke2.Arch, program []byte, shared []layer) (oci.Descriptor, error) {
	own, err := i.putLayer(gzip.DefaultCompression, memberOf(rolloutspec.ProgramFile, 0o755, program))
	if err != nil {
		return oci.Descriptor{}, err
	}
	c := config{Platform: oci.Platform{OS: "linux", Architecture: string(arch)}}
	c.Config.Entrypoint, c.Config.Env, c.RootFS.Type = []string{"/" + rolloutspec.ProgramFile, "rollout"}, []string{hostPath}, "layers"
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest}
	for _, l := range append([]layer{own}, shared...) {
		manifest.Layers, c.RootFS.DiffIDs = append(manifest.Layers, l.Descriptor), append(c.RootFS.DiffIDs, l.diffID)
	}
	if manifest.Config, err = putJSON(i, configType, c); err != nil {
		return oci.Descriptor{}, err
	}
	d, err := putJSON(i, oci.MediaTypeManifest, manifest)
	d.Platform = &c.Platform
	return d, err
}

// putSites gives the site files a layer of their own, so that renewing one leaves the large layers as they are.
func (i *Image) putSites(sites []*site.File) (layer, error) {
	var members []member
	for _, s := range sites {
		data, err := s.Encode()
		if err != nil {
			return layer{}, err
		}
		members = append(members, memberOf(rolloutspec.SitesDir+"/"+s.Name+site.Extension, 0o644, data))
	}
	return i.putLayer(gzip.DefaultCompression, members...)
}

func putJSON[T config | oci.Manifest | oci.Index](i *Image, mediaType string, value T) (oci.Descriptor, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return oci.Descriptor{}, err
	}
	return i.put(mediaType, bytes.NewReader(data))
}

func (i *Image) put(mediaType string, content io.Reader) (oci.Descriptor, error) {
	blob, err := i.blobs.Put(content)
	i.parts = append(i.parts, blob)
	return oci.Descriptor{MediaType: mediaType, Digest: blob.Digest, Size: blob.Size}, err
}
