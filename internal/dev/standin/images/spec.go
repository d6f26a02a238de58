package images

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"io"
	"math/rand/v2"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Spec describes an image. The zero value is an OCI index for amd64 and arm64.
type Spec struct {
	// Arches holds "arch", "arch/variant" or "os/arch/variant".
	Arches []string
	// Layers names the layers, each of which holds a file of that name. Images of
	// one architecture share a layer that they name alike. The default is one layer of the image's own.
	Layers []string
	// LayerSize is the number of bytes, which do not compress, in each layer's file.
	LayerSize int
	// Program, if given, is the content of each layer's file, which can then be run.
	Program []byte
	// Attestation adds a manifest for the platform unknown/unknown, as BuildKit does.
	Attestation bool
	// Docker uses Docker's media types.
	Docker bool
	// Single leaves out the index: the image is the manifest of the first of Arches.
	Single bool
	// Nested puts the index inside another.
	Nested bool
}

// Parts returns the content of an image, each piece after what it refers to, for a test that alters some.
func (s Spec) Parts(ref string) []oci.Content {
	parsed := parse(ref)
	return s.build(mirrored(parsed) + ":" + parsed.Tag)
}

func (s Spec) build(name string) []oci.Content {
	if s.Arches == nil {
		s.Arches = []string{"amd64", "arm64"}
	}
	if s.Layers == nil {
		s.Layers = []string{strings.NewReplacer("/", "_", ":", "_").Replace(name)}
	}
	if s.Single {
		return s.image(name, s.Arches[0])
	}
	var parts []oci.Content
	var entries []oci.Descriptor
	add := func(image []oci.Content, platform oci.Platform) {
		entry := image[len(image)-1].Descriptor
		entry.Platform = &platform
		parts, entries = append(parts, image...), append(entries, entry)
	}
	for _, arch := range s.Arches {
		add(s.image(name, arch), platformOf(arch))
	}
	if s.Attestation {
		statement := oci.NewContent("application/vnd.in-toto+json", must(json.Marshal(map[string]string{"about": name})))
		unknown := platformOf("unknown/unknown/")
		add(s.manifest(name, unknown, []oci.Content{statement}, []store.Digest{statement.Digest}), unknown)
	}
	index := s.index(entries...)
	if s.Nested {
		return append(parts, index, s.index(index.Descriptor))
	}
	return append(parts, index)
}

func platformOf(arch string) oci.Platform {
	if strings.Count(arch, "/") < 2 {
		arch = "linux/" + arch
	}
	fields := strings.Split(arch+"/", "/")
	return oci.Platform{OS: fields[0], Architecture: fields[1], Variant: fields[2]}
}

func (s Spec) mediaType(standard, docker types.MediaType) string {
	if s.Docker {
		return string(docker)
	}
	return string(standard)
}

func (s Spec) index(entries ...oci.Descriptor) oci.Content {
	kind := s.mediaType(types.OCIImageIndex, types.DockerManifestList)
	return oci.NewContent(kind, must(json.Marshal(oci.Index{SchemaVersion: 2, MediaType: kind, Manifests: entries})))
}

func (s Spec) image(name, arch string) []oci.Content {
	var layers []oci.Content
	var diffIDs []store.Digest
	for _, file := range s.Layers {
		var plain, packed bytes.Buffer
		content := bytes.NewBufferString(arch + "\n")
		must(io.CopyN(content, rand.NewChaCha8(sha256.Sum256([]byte(arch+file))), int64(s.LayerSize)))
		mode := int64(0o644)
		if s.Program != nil {
			content, mode = bytes.NewBuffer(s.Program), 0o755
		}
		archive := tar.NewWriter(&plain)
		check(archive.WriteHeader(&tar.Header{Name: file, Mode: mode, Size: int64(content.Len())}))
		must(content.WriteTo(archive))
		check(archive.Close())
		compressor := gzip.NewWriter(&packed)
		must(compressor.Write(plain.Bytes()))
		check(compressor.Close())
		layers = append(layers, oci.NewContent(s.mediaType(types.OCILayer, types.DockerLayer), packed.Bytes()))
		diffIDs = append(diffIDs, store.BlobOf(plain.Bytes()).Digest)
	}
	return s.manifest(name, platformOf(arch), layers, diffIDs)
}

func (s Spec) manifest(name string, platform oci.Platform, layers []oci.Content, diffIDs []store.Digest) []oci.Content {
	file := v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Variant: platform.Variant,
		Config: v1.Config{Labels: map[string]string{"name": name}}, RootFS: v1.RootFS{Type: "layers"},
	}
	for _, id := range diffIDs {
		file.RootFS.DiffIDs = append(file.RootFS.DiffIDs, must(v1.NewHash(string(id))))
	}
	config := oci.NewContent(s.mediaType(types.OCIConfigJSON, types.DockerConfigJSON), must(json.Marshal(file)))
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: s.mediaType(types.OCIManifestSchema1, types.DockerManifestSchema2), Config: config.Descriptor}
	for _, layer := range layers {
		manifest.Layers = append(manifest.Layers, layer.Descriptor)
	}
	return append(layers, config, oci.NewContent(manifest.MediaType, must(json.Marshal(manifest))))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
