package oci

import (
	"encoding/json"
	"slices"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/pkg/store"
)

// MergeLegacy returns a legacy signature manifest with the signatures of both old and more, and its config. Both
// results are empty if old has them all already.
func MergeLegacy(old, more Manifest) (config, merged Content, err error) {
	layers := slices.Clone(old.Layers)
	for _, layer := range more.Layers {
		if !slices.ContainsFunc(layers, func(d Descriptor) bool {
			return d.Digest == layer.Digest && d.Annotations[annotationLegacy] == layer.Annotations[annotationLegacy]
		}) {
			layers = append(layers, layer)
		}
	}
	if len(layers) == len(old.Layers) {
		return config, merged, nil
	}
	var image struct {
		Platform
		RootFS struct {
			Type    string         `json:"type"`
			DiffIDs []store.Digest `json:"diff_ids"`
		} `json:"rootfs"`
	}
	image.RootFS.Type = "layers"
	for _, layer := range layers {
		image.RootFS.DiffIDs = append(image.RootFS.DiffIDs, layer.Digest)
	}
	data, err := json.Marshal(image)
	if err != nil {
		return config, merged, err
	}
	config = NewContent(v1.MediaTypeImageConfig, data)
	data, err = json.Marshal(Manifest{SchemaVersion: 2, MediaType: MediaTypeManifest, Config: config.Descriptor, Layers: layers})
	return config, NewContent(MediaTypeManifest, data), err
}
