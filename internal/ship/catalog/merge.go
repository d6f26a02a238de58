package catalog

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// imports lists the archives of one architecture.
type imports struct {
	arch     rke2.Arch
	archives []*Archive
}

// target is the image that a tag names on one architecture.
type target struct {
	arch rke2.Arch
	root imageref.Reference
}

func (i Image) pinned() imageref.Reference {
	return imageref.Reference{Registry: i.Registry, Repository: i.Repository, Digest: i.Root.Digest}
}

// merge gives each tag one root that resolves on every architecture. Images that no tag leads to are listed by digest.
func merge(nodes []imports, imagesOf func(*Archive) []Image) ([]Image, error) {
	copies := map[imageref.Reference][]Image{}
	tags := map[imageref.Reference][]target{}
	for _, node := range nodes {
		for _, a := range node.archives {
			for _, image := range imagesOf(a) {
				copies[image.pinned()] = append(copies[image.pinned()], image)
				name := image.Reference()
				if image.Tag != "" && !slices.ContainsFunc(tags[name], func(m target) bool { return m.arch == node.arch }) {
					tags[name] = append(tags[name], target{node.arch, image.pinned()})
				}
			}
		}
	}
	roots := map[imageref.Reference]Image{}
	for root, images := range copies {
		roots[root] = union(images...)
	}

	var images []Image
	untagged := maps.Clone(roots)
	for name, targets := range tags {
		image := roots[targets[0].root]
		if slices.ContainsFunc(targets, func(m target) bool { return m.root != targets[0].root }) {
			var err error
			if image, err = indexOver(targets, roots); err != nil {
				return nil, err
			}
		}
		image.Tag = name.Tag
		images = append(images, image)
		for _, m := range image.Manifests {
			delete(untagged, imageref.Reference{Registry: name.Registry, Repository: name.Repository, Digest: m.Digest})
		}
	}
	for _, image := range untagged {
		image.Tag = ""
		images = append(images, image)
	}
	slices.SortFunc(images, func(a, b Image) int { return cmp.Compare(a.Reference().String(), b.Reference().String()) })
	return images, nil
}

// indexOver makes an index with an entry for each architecture. An entry that is
// itself an index is resolved further by containerd.
func indexOver(targets []target, roots map[imageref.Reference]Image) (Image, error) {
	index := oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex}
	var parts []Image
	for _, m := range slices.SortedFunc(slices.Values(targets), func(a, b target) int { return cmp.Compare(a.arch, b.arch) }) {
		entry := roots[m.root].Root
		entry.Platform = &oci.Platform{OS: "linux", Architecture: string(m.arch)}
		index.Manifests, parts = append(index.Manifests, entry), append(parts, roots[m.root])
	}
	data, err := json.Marshal(index)
	root := oci.NewContent(oci.MediaTypeIndex, data)
	image := union(parts...)
	image.Root, image.Manifests = root.Descriptor, append(image.Manifests, root)
	return image, err
}

// union returns the first image with the parts of all, each once, and finds what it then lacks.
func union(images ...Image) Image {
	all := images[0]
	all.Manifests, all.Blobs, all.Lacks = nil, nil, nil
	manifests, blobs := map[store.Digest]oci.Content{}, map[store.Digest]bool{}
	var order []oci.Descriptor
	for _, image := range images {
		for _, m := range image.Manifests {
			manifests[m.Digest], order = m, append(order, m.Descriptor)
		}
		for _, d := range image.Blobs {
			if !blobs[d.Digest] {
				blobs[d.Digest], all.Blobs = true, append(all.Blobs, d)
			}
		}
	}

	// One image may hold a child that another's index lacks, so sort again to put children before their parents.
	seen := map[store.Digest]bool{}
	var visit func(oci.Descriptor)
	visit = func(d oci.Descriptor) {
		if seen[d.Digest] {
			return
		}
		seen[d.Digest] = true
		m, held := manifests[d.Digest]
		if !held {
			all.Lacks = append(all.Lacks, d)
			return
		}
		if index, err := m.Decode(); err == nil && m.IsIndex() {
			for _, child := range index.Manifests {
				visit(child)
			}
		}
		all.Manifests = append(all.Manifests, m)
	}
	for _, d := range order {
		visit(d)
	}
	return all
}
