package serve

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// bundleImages is a bundle, and the images that have been found in it so far.
type bundleImages struct {
	*bundle.Bundle
	archives *catalog.Archives
	catalog  *catalog.Catalog
	// damaged is set if some archive could not be read. Only the add-ons' images of the bundle are then served.
	damaged bool
}

// claim is the image that one bundle has under a tag.
type claim struct {
	catalog.Image
	arches []rke2.Arch
}

// addEarlyImages serves the add-ons' images before RKE2's archives have been read. It skips repositories that those
// archives also have, since their tags may yet change.
func (s *Site) addEarlyImages(ctx context.Context, bundles []*bundle.Bundle) ([]bundleImages, error) {
	var catalogs []bundleImages
	unsettled := map[string]bool{}
	for i, b := range bundles {
		archives, err := catalog.Open(ctx, b)
		if err != nil {
			return nil, err
		}
		c, err := archives.Assembled()
		if err != nil {
			return nil, err
		}
		catalogs = append(catalogs, bundleImages{Bundle: b, archives: archives, catalog: c})
		for _, image := range s.Bundles[i].Images {
			if ref, err := imageref.Parse(image.Ref); err == nil && image.Source == "rke2" {
				unsettled[ref.Repository] = true
			}
		}
	}
	var err error
	// Warnings are left to addAllImages, so that each is logged once.
	s.early, err = s.arrange(catalogs, func(path string) bool { return !unsettled[path] }, func(string, ...any) {})
	return catalogs, err
}

// arrange builds the repositories for the images whose path want accepts.
func (s *Site) arrange(catalogs []bundleImages, want func(path string) bool, warnf func(string, ...any)) (*imageSet, error) {
	s.arranging.Lock()
	defer s.arranging.Unlock()
	full, paths := repositories{}, map[string][]string{}
	claims := map[string]map[string][]claim{}
	for _, held := range catalogs {
		packed := map[store.Digest]bool{}
		for _, image := range held.catalog.Images {
			if !want(image.Repository) {
				continue
			}
			name := fullName(image.Registry, image.Repository)
			if full[name] == nil {
				paths[image.Repository], claims[name] = append(paths[image.Repository], name), map[string][]claim{}
			}
			repo := full.at(name)
			for _, m := range image.Manifests {
				repo.addManifest(m)
			}
			for _, d := range image.Blobs {
				if archive := held.catalog.Holder(d.Digest); archive != nil && !packed[d.Digest] {
					packed[d.Digest] = true
					s.share(d, s.scratch.origin(archive, d))
				}
				repo.blobs[d.Digest] = s.blobs[d.Blob()]
			}
			if err := repo.addSignatures(image.Signatures); err != nil {
				return nil, err
			}
			if image.Tag != "" {
				claims[name][image.Tag] = append(claims[name][image.Tag], claim{image, held.Arches()})
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		for _, tag := range slices.Sorted(maps.Keys(claims[name])) {
			if err := full[name].settle(claims[name][tag], warnf); err != nil {
				return nil, err
			}
		}
	}
	return s.nameImages(full, paths, warnf), nil
}

// settle points a tag, for each architecture, at the image of the last bundle that is built for it.
func (r *repository) settle(claims []claim, warnf func(string, ...any)) error {
	last, chosen := claims[len(claims)-1], map[rke2.Arch]claim{}
	for _, c := range claims {
		for _, arch := range c.arches {
			if old, ok := chosen[arch]; ok && !old.leadsTo(c) && !c.leadsTo(old) {
				warnf("the bundles disagree on %s for %s, and the later one keeps the tag; the earlier is tagged %s", c.Reference(), arch, r.keep(old.Root.Digest))
			}
			chosen[arch] = c
		}
	}
	r.tags[last.Tag] = last.Root.Digest
	index := oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex}
	for _, arch := range slices.Sorted(maps.Keys(chosen)) {
		entry := chosen[arch].Root
		entry.Platform = &oci.Platform{OS: "linux", Architecture: string(arch)}
		index.Manifests = append(index.Manifests, entry)
	}
	if !slices.ContainsFunc(index.Manifests, func(d oci.Descriptor) bool { return d.Digest != last.Root.Digest }) {
		return nil
	}
	data, err := json.Marshal(index)
	root := oci.NewContent(oci.MediaTypeIndex, data)
	r.addManifest(root)
	r.tags[last.Tag] = root.Digest
	return err
}

func (c claim) leadsTo(other claim) bool {
	return slices.ContainsFunc(c.Manifests, func(m oci.Content) bool { return m.Digest == other.Root.Digest })
}
