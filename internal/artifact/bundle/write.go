package bundle

import (
	"fmt"
	"slices"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/store"
)

// Part is everything that goes into one architecture's manifest.
type Part struct {
	Config Config
	// Titles names layers for tools that list or pull them.
	Titles map[store.Digest]string
	// Contents says what RKE2's image archives hold.
	Contents   map[store.Digest]archive.Contents
	Lock, SBOM []byte
	// Evidence are the layers that no node installs. They are in the store.
	Evidence []oci.Descriptor
}

// Write adds a bundle to w, with content from blobs, and returns its index. The same parts give the same digest.
func Write(w *oci.Writer, blobs *store.Store, parts []Part) (oci.Descriptor, error) {
	config := parts[0].Config
	index := oci.Index{
		SchemaVersion: 2, MediaType: oci.MediaTypeIndex, ArtifactType: ArtifactType,
		Annotations: map[string]string{
			oci.AnnotationTitle:  config.Name,
			v1.AnnotationVersion: config.RKE2.Version.String(),
		},
	}
	for _, part := range parts {
		manifest, err := writePart(w, blobs, part)
		if err != nil {
			return oci.Descriptor{}, err
		}
		manifest.ArtifactType = ArtifactType
		manifest.Platform = &oci.Platform{OS: "linux", Architecture: string(part.Config.Arch)}
		index.Manifests = append(index.Manifests, manifest)
	}
	root, err := w.PutJSON(oci.MediaTypeIndex, index, oci.MaxManifestSize)
	root.ArtifactType = ArtifactType
	return root, err
}

func writePart(w *oci.Writer, blobs *store.Store, part Part) (oci.Descriptor, error) {
	config, err := w.PutJSON(ConfigType, part.Config, maxConfigSize)
	if err != nil {
		return oci.Descriptor{}, err
	}
	lock, err := w.Put(LockType, part.Lock)
	if err != nil {
		return oci.Descriptor{}, err
	}
	sbom, err := w.Put(SBOMType, part.SBOM)
	if err != nil {
		return oci.Descriptor{}, err
	}
	layers := []oci.Descriptor{titled(lock, part.Config.Name+".lock"), titled(sbom, part.Config.Name+".cdx.json")}
	documents := len(layers)
	payloads, err := part.payloads(blobs)
	if err != nil {
		return oci.Descriptor{}, err
	}
	held := map[store.Digest]bool{}
	for _, layer := range slices.Concat(payloads, part.Evidence) {
		if !held[layer.Digest] {
			held[layer.Digest], layers = true, append(layers, layer)
		}
	}
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, ArtifactType: ArtifactType, Config: config, Layers: layers}
	if err := checkManifest(part.Config.Arch, "", len(manifest.Layers), encodedSize(manifest)); err != nil {
		return oci.Descriptor{}, err
	}
	for _, layer := range layers[documents:] {
		if err := w.Link(blobs, layer.Blob()); err != nil {
			return oci.Descriptor{}, fmt.Errorf("%s: %w", layer.Name(), err)
		}
	}
	return w.PutJSON(oci.MediaTypeManifest, manifest, oci.MaxManifestSize)
}

// payloads lists the layers of the part's entries, each once.
func (part Part) payloads(blobs Blobs) ([]oci.Descriptor, error) {
	var layers []oci.Descriptor
	added := map[store.Digest]bool{}
	for _, entry := range part.Config.Entries {
		if err := entry.check(); err != nil {
			return nil, err
		}
		for _, digest := range entry.Layers() {
			if added[digest] {
				continue
			}
			added[digest] = true
			blob, ok := blobs.Stat(digest)
			if !ok {
				return nil, fmt.Errorf("the content of %s (%s) was removed from the cache during the build; build again", entry.Path, digest)
			}
			layer := titled(oci.Descriptor{MediaType: PayloadType, Digest: digest, Size: blob.Size}, part.Titles[digest])
			layers = append(layers, withContents(layer, part.Contents[digest]))
		}
	}
	return layers, nil
}

func titled(layer oci.Descriptor, title string) oci.Descriptor {
	if title != "" {
		layer.Annotations = map[string]string{oci.AnnotationTitle: title}
	}
	return layer
}
