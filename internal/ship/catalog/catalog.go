// Package catalog lists a bundle's container images as a registry would offer them, reads their blobs in place,
// and decides what a push to a registry must send.
package catalog

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// Catalog is the images of one bundle. It is safe for concurrent use.
type Catalog struct {
	// Images are sorted by name.
	Images []Image
	// Pinned lists the references by digest that the profile or an add-on uses.
	Pinned []imageref.Reference

	source oci.Source
	layers map[store.Digest]oci.Descriptor
	// packed maps each blob that is not a layer of the bundle to the first archive that holds it.
	packed   map[store.Digest]*Archive
	archives []*Archive
}

// Image is what one name stands for, on all of the bundle's architectures.
type Image struct {
	// Tag is empty for an image that is known only by Root's digest.
	Registry, Repository, Tag string
	Root                      oci.Descriptor
	// Manifests are those that are present, indexes included. Each comes after its children, so Root is the last.
	Manifests []oci.Content
	// Blobs are the configs and layers of Manifests, each once.
	Blobs []oci.Descriptor
	// Lacks are the children of an index that the bundle left out.
	Lacks []oci.Descriptor
	// Signatures has the manifests of the publisher's signatures, by what they sign. Their parts are among Blobs.
	Signatures map[store.Digest][]oci.Content

	// generated is set if the archive has no manifest for the image.
	generated bool
	// settled is set if this is the form in which a registry has the image.
	settled bool
}

// Reference is the image's name at its origin: by tag, or else by digest.
func (i Image) Reference() imageref.Reference {
	ref := imageref.Reference{Registry: i.Registry, Repository: i.Repository, Tag: i.Tag}
	if i.Tag == "" {
		ref.Digest = i.Root.Digest
	}
	return ref
}

// catalog merges the images that imagesOf gives for each archive.
func (all *Archives) catalog(imagesOf func(*Archive) []Image) (c *Catalog, err error) {
	c = &Catalog{source: all.source, layers: all.layers, packed: map[store.Digest]*Archive{}, archives: all.list}
	for _, a := range all.list {
		for _, image := range imagesOf(a) {
			if image.Tag == "" {
				c.Pinned = append(c.Pinned, image.Reference())
			}
		}
		for digest := range a.state().blobs {
			if _, layer := c.layers[digest]; !layer && c.packed[digest] == nil {
				c.packed[digest] = a
			}
		}
	}
	slices.SortFunc(c.Pinned, func(a, b imageref.Reference) int { return strings.Compare(a.String(), b.String()) })
	c.Pinned = slices.Compact(c.Pinned)
	c.Images, err = merge(all.nodes, imagesOf)
	all.addSignatures(c.Images)
	return c, err
}
