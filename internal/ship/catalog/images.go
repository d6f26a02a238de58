package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// maxParts bounds the manifests and blobs that one archive's names lead to, counted for each name.
const maxParts = 1_000_000

var layerTypes = map[string]string{"": v1.MediaTypeImageLayer, ".gz": v1.MediaTypeImageLayerGzip, ".zst": v1.MediaTypeImageLayerZstd}

// images lists the archive's images. index.json takes precedence over manifest.json, since it has the original digests.
// It leaves out the names that skip accepts.
func (c contents) images(skip func(imageref.Reference) bool) ([]Image, error) {
	var index oci.Node
	var saved []archive.Image
	if err := cmp.Or(decode(c, oci.IndexFile, &index), decode(c, "manifest.json", &saved)); err != nil {
		return nil, err
	}
	var images []Image
	named, room := map[imageref.Reference]bool{}, maxParts
	add := func(name string, build func() (Image, error)) error {
		ref, err := imageref.Parse(name)
		if err != nil {
			return fmt.Errorf("an image's name is unusable: %s", err.Error())
		}
		if named[ref] || skip(ref) {
			return nil
		}
		named[ref] = true
		image, err := build()
		if err != nil {
			return fmt.Errorf("image %s: %w", ref, err)
		}
		room -= len(image.Manifests) + len(image.Blobs) + len(image.Lacks)
		if room < 0 {
			return fmt.Errorf("its images have more than the limit of %d parts", maxParts)
		}
		images = append(images, image.named(ref))
		return nil
	}

	for _, root := range index.Manifests {
		// Docker writes only the tag to AnnotationRefName, which is no usable name and is skipped.
		name := cmp.Or(root.Annotations[oci.AnnotationImageName], root.Annotations[oci.AnnotationRefName])
		if !strings.ContainsAny(name, "/:") || !root.IsManifest() {
			continue
		}
		if err := add(name, func() (Image, error) { return c.fromLayout(root) }); err != nil {
			return nil, err
		}
	}
	for _, entry := range saved {
		for _, name := range entry.RepoTags {
			if err := add(name, func() (Image, error) { return c.fromDockerSave(entry) }); err != nil {
				return nil, err
			}
		}
	}
	return images, nil
}

func (i Image) named(ref imageref.Reference) Image {
	if ref.Digest == "" {
		ref.Tag = cmp.Or(ref.Tag, oci.DefaultTag)
	}
	i.Registry, i.Repository, i.Tag = ref.Registry, ref.Repository, ref.Tag
	return i
}

// fromLayout collects what the layout holds of root. Unlike oci.Walk, it accepts that some platforms are absent.
func (c contents) fromLayout(root oci.Descriptor) (Image, error) {
	w := walker{contents: c, held: map[store.Blob]bool{}}
	w.image.Root = bare(root)
	held, err := w.visit(root, 0)
	if err == nil && !held {
		err = fmt.Errorf("%s is not there whole for any platform", root.Digest)
	}
	return union(w.image), err
}

type walker struct {
	contents
	image Image
	held  map[store.Blob]bool
}

func (w *walker) has(d oci.Descriptor) bool {
	m, ok := w.find(oci.BlobName(d.Digest))
	return ok && m.Blob == d.Blob()
}

// visit reports whether d is a manifest with all of its blobs, or an index that leads to one.
func (w *walker) visit(d oci.Descriptor, depth int) (bool, error) {
	if held, seen := w.held[d.Blob()]; seen || !d.IsManifest() || !w.has(d) {
		return held, nil
	}
	if depth > oci.MaxDepth {
		return false, fmt.Errorf("its indexes are nested more than %d deep", oci.MaxDepth)
	}
	data, err := w.document(d.Blob())
	if err != nil {
		return false, err
	}
	manifest := oci.Content{Descriptor: bare(d), Data: data}
	doc, err := manifest.Decode()
	if err != nil {
		return false, err
	}
	var blobs []oci.Descriptor
	var held bool
	if d.IsIndex() {
		for _, child := range doc.Manifests {
			ok, err := w.visit(child, depth+1)
			if err != nil {
				return false, err
			}
			held = held || ok
		}
	} else if doc.Config != nil {
		blobs = doc.Blobs()
		held = !slices.ContainsFunc(blobs, func(blob oci.Descriptor) bool { return !w.has(blob) })
	}
	w.held[d.Blob()] = held
	if held {
		w.image.Manifests = append(w.image.Manifests, manifest)
		w.image.Blobs = append(w.image.Blobs, blobs...)
	}
	return held, nil
}

// fromDockerSave builds the manifest that `docker save` omits. Layers stay as they are stored, so that the digest
// depends on the archive alone.
func (c contents) fromDockerSave(saved archive.Image) (Image, error) {
	var blobs []oci.Descriptor
	for i, name := range append([]string{saved.Config}, saved.Layers...) {
		m, ok := c.find(name)
		if !ok {
			return Image{}, fmt.Errorf("it lacks its blob %.100q", name)
		}
		mediaType := layerTypes[m.compression]
		if i == 0 {
			mediaType = v1.MediaTypeImageConfig
		} else if mediaType == "" {
			return Image{}, fmt.Errorf("its layer %.100q is a %s file, which containerd cannot pull", name, m.compression)
		}
		blobs = append(blobs, oci.Descriptor{MediaType: mediaType, Digest: m.Digest, Size: m.Size})
	}
	return generate(blobs)
}

// generate makes the manifest of a config and its layers.
func generate(blobs []oci.Descriptor) (Image, error) {
	data, err := json.Marshal(oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Config: blobs[0], Layers: blobs[1:]})
	manifest := oci.NewContent(oci.MediaTypeManifest, data)
	return union(Image{Root: manifest.Descriptor, Manifests: []oci.Content{manifest}, Blobs: blobs, generated: true}), err
}

// bare strips a descriptor of its annotations and platform.
func bare(d oci.Descriptor) oci.Descriptor {
	return oci.Descriptor{MediaType: d.MediaType, Digest: d.Digest, Size: d.Size}
}
