package catalog

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Runnable is the one platform of an image that an architecture runs.
type Runnable struct {
	// Names are those that one archive gives it within one repository. The first is not a tag that bundler made up.
	Names    []imageref.Reference
	Manifest oci.Content
	// Blobs are the config and the layers.
	Blobs []oci.Descriptor
}

// Runnables reads every archive, and lists the images that the nodes of arch import, by archive. The catalog opens
// their blobs.
func (all *Archives) Runnables(ctx context.Context, arch rke2.Arch) (byArchive [][]Runnable, _ *Catalog, _ error) {
	if err := all.each(ctx, all.scan); err != nil {
		return nil, nil, err
	}
	for _, node := range all.nodes {
		for _, a := range node.archives {
			if node.arch == arch {
				byArchive = append(byArchive, a.runnables(arch))
			}
		}
	}
	c, err := all.catalog((*Archive).images)
	return byArchive, c, err
}

func (a *Archive) runnables(arch rke2.Arch) (found []Runnable) {
	for _, image := range a.images() {
		manifest, doc, ok := a.platformOf(image, image.Root.Digest, arch)
		if !ok {
			continue
		}
		name := image.Reference()
		i := slices.IndexFunc(found, func(r Runnable) bool { return r.Manifest.Digest == manifest.Digest && r.Names[0].Name() == name.Name() })
		if i < 0 {
			i, found = len(found), append(found, Runnable{Manifest: manifest, Blobs: doc.Blobs()})
		}
		found[i].Names = append(found[i].Names, name)
		if isMadeUp := found[i].Names[0].Tag == "bundler-"+image.Root.Digest.Short(); isMadeUp {
			slices.Reverse(found[i].Names)
		}
	}
	return found
}

// platformOf descends from one of an image's manifests to the first for arch that the archive itself holds.
func (a *Archive) platformOf(image Image, digest store.Digest, arch rke2.Arch) (oci.Content, oci.Node, bool) {
	i := slices.IndexFunc(image.Manifests, func(m oci.Content) bool { return m.Digest == digest })
	if i < 0 || a.isAssembled() && !slices.ContainsFunc(a.entry.Tar, func(m bundle.TarMember) bool { return m.Digest == digest }) {
		return oci.Content{}, oci.Node{}, false
	}
	doc, err := image.Manifests[i].Decode()
	for _, child := range doc.Manifests {
		if child.Platform != nil {
			if named, _ := rke2.ParseArch(child.Platform.Architecture); named != arch {
				continue
			}
		}
		if manifest, inner, ok := a.platformOf(image, child.Digest, arch); ok {
			return manifest, inner, true
		}
	}
	return image.Manifests[i], doc, err == nil && doc.Config != nil
}
