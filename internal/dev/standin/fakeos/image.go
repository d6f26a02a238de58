package fakeos

import (
	"encoding/json"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Image returns an image of these layers, the lowest first. Its manifest comes last.
func Image(arch rke2.Arch, layers ...[]byte) []oci.Content {
	var parts []oci.Content
	add := func(mediaType string, data []byte) oci.Descriptor {
		parts = append(parts, oci.Content{Descriptor: oci.Describe(mediaType, data), Data: data})
		return parts[len(parts)-1].Descriptor
	}
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest}
	manifest.Config = add("application/vnd.oci.image.config.v1+json", marshal(oci.Platform{OS: "linux", Architecture: string(arch)}))
	for _, layer := range layers {
		manifest.Layers = append(manifest.Layers, add("application/vnd.oci.image.layer.v1.tar", layer))
	}
	add(oci.MediaTypeManifest, marshal(manifest))
	return parts
}

// Layout returns the files of an OCI layout that holds these images.
func Layout(images ...[]oci.Content) []Member {
	files := []Member{File("oci-layout", 0o644, `{"imageLayoutVersion":"1.0.0"}`)}
	index := oci.Index{SchemaVersion: 2}
	for _, parts := range images {
		for _, part := range parts {
			files = append(files, File("blobs/sha256/"+part.Digest.Hex(), 0o644, string(part.Data)))
		}
		index.Manifests = append(index.Manifests, parts[len(parts)-1].Descriptor)
	}
	return append(files, File("index.json", 0o644, string(marshal(index))))
}

func marshal(document any) []byte {
	data, err := json.Marshal(document)
	must(err)
	return data
}
