package packages

import (
	"archive/tar"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/sbom"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	tree "github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func (s *Scanner) bundle(ctx context.Context, a artifact.Artifact, only rke2.Arch) (docs []Document, _ error) {
	b, err := a.Bundle()
	if err != nil {
		return nil, err
	}
	archives, err := catalog.Open(ctx, b)
	if err != nil {
		return nil, err
	}
	if len(archives.Unread) > 0 {
		return nil, failure.Input.Errorf("the images in %q would be missing from the list, since bundler does not read lz4; compress it with zstd or gzip, and build again", archives.Unread[0])
	}
	for _, arch := range chosen(b.Arches(), only) {
		platform, err := b.Platform(ctx, arch)
		if err != nil {
			return nil, err
		}
		parts, err := s.images(ctx, archives, arch)
		if err != nil {
			return nil, err
		}
		programs, err := s.programs(ctx, platform)
		if err != nil {
			return nil, err
		}
		parts = append(parts, programs)
		own, err := s.linked(ctx, platform, parts)
		if err != nil {
			return nil, err
		}
		docs = slices.Concat(docs, []Document{own}, parts)
	}
	return docs, nil
}

// images takes one archive at a time, so that the scratch directory never holds more.
func (s *Scanner) images(ctx context.Context, archives *catalog.Archives, arch rke2.Arch) (docs []Document, _ error) {
	byArchive, blobs, err := archives.Runnables(ctx, arch)
	if err != nil {
		return nil, err
	}
	for _, images := range byArchive {
		err := s.inLayout(func(l layout) error {
			found, err := s.unpack(ctx, l, images, blobs)
			for _, image := range images {
				digest, name := image.Manifest.Digest, image.Names[0]
				result, cached := found[digest]
				if err == nil && !cached {
					result, err = s.examine(ctx, l, image.Manifest, digest, name.String())
				}
				if err != nil {
					return err
				}
				var doc Document
				doc, err = newDocument(KindImage, arch, imageComponent(name, image.Blobs[0].Digest), result, cached)
				doc.names = image.Names
				docs = append(docs, doc)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return distinct(docs), nil
}

// unpack returns the cached results of images, by manifest, and adds the blobs of all the others to a layout.
func (s *Scanner) unpack(ctx context.Context, l layout, images []catalog.Runnable, blobs *catalog.Catalog) (map[store.Digest][]byte, error) {
	found, wanted := map[store.Digest][]byte{}, map[store.Digest]bool{}
	for _, image := range images {
		if result, ok := s.cached(image.Manifest.Digest); ok {
			found[image.Manifest.Digest] = result
			continue
		}
		for _, d := range image.Blobs {
			if _, isLayer := blobs.Layer(d.Digest); isLayer && !wanted[d.Digest] {
				if err := copyLayer(ctx, l, blobs, d); err != nil {
					return nil, err
				}
			}
			wanted[d.Digest] = true
		}
	}
	return found, blobs.Packed(ctx, func(d store.Digest) bool { return wanted[d] }, l.add)
}

func copyLayer(ctx context.Context, l layout, blobs *catalog.Catalog, d oci.Descriptor) error {
	content, err := blobs.Open(ctx, d)
	if err != nil {
		return err
	}
	defer content.Close()
	return l.add(d, content)
}

func imageComponent(name imageref.Reference, id store.Digest) cdx.Component {
	return cdx.Component{
		Type: cdx.ComponentTypeContainer, Name: name.Name(), Version: name.Tag + string(name.Digest), Hashes: sbom.Hashes(id),
		Properties: &[]cdx.Property{{Name: sbom.PropertyDigestOf, Value: "config"}},
	}
}

// programs lists what the executable files of the tree are made of, those inside packages included.
func (s *Scanner) programs(ctx context.Context, platform *bundle.Platform) (Document, error) {
	isPackage := map[string]bool{}
	if platform.RPM != nil {
		for _, pkg := range platform.RPM.Bundled() {
			isPackage[pkg.Path] = true
		}
	}
	entries := slices.DeleteFunc(slices.Clone(platform.Entries), func(e bundle.Entry) bool {
		return e.Type != tree.File || e.Mode&0o111 == 0 && !isPackage[e.Path]
	})
	listed, err := json.Marshal(entries)
	if err != nil {
		return Document{}, err
	}
	about := cdx.Component{Type: cdx.ComponentTypeApplication, Name: platform.Name}
	return s.files(ctx, KindPrograms, platform.Arch, about, store.BlobOf(listed).Digest, func(files *tar.Writer) error {
		return platform.Contents(ctx, entries, func(e bundle.Entry, content io.Reader) error {
			if !isPackage[e.Path] {
				return addFile(files, e.Path, 0o755, e.Size, content)
			}
			if err := addExecutables(files, content); err != nil {
				return fmt.Errorf("%s: %w", e.Path, err)
			}
			return nil
		})
	})
}

func addExecutables(files *tar.Writer, pkg io.Reader) error {
	payload, err := rpm.OpenPayload(pkg)
	if err != nil {
		return err
	}
	return payload.Unpack(func(names []rpm.File, content io.Reader) error {
		if file := names[0]; file.Mode.IsRegular() && file.Mode&0o111 != 0 {
			return addFile(files, file.Path, 0o755, file.Size, content)
		}
		return nil
	})
}

// files lists the packages among the files that fill writes, unless the cache has the result for content.
func (s *Scanner) files(ctx context.Context, kind Kind, arch rke2.Arch, about cdx.Component, content store.Digest, fill func(*tar.Writer) error) (Document, error) {
	found, cached := s.cached(content)
	if !cached {
		err := s.inLayout(func(l layout) error {
			manifest, err := l.addFiles(arch, fill)
			if err == nil {
				found, err = s.examine(ctx, l, manifest, content, fmt.Sprintf("the %s for %s", kind, arch))
			}
			return err
		})
		if err != nil {
			return Document{}, err
		}
	}
	return newDocument(kind, arch, about, found, cached)
}

// linked returns the bundle's own SBOM, in which each image, or else the bundle itself, refers to one of parts.
func (s *Scanner) linked(ctx context.Context, platform *bundle.Platform, parts []Document) (Document, error) {
	data, err := platform.Document(ctx, bundle.SBOMType)
	if err != nil {
		return Document{}, err
	}
	bom, err := sbom.Decode(data)
	if err != nil {
		return Document{}, err
	}
	images, components := map[imageref.Reference]*cdx.Component{}, sbom.Items(bom.Components)
	for i, component := range components {
		if ref, err := imageref.Parse(component.BOMRef); err == nil && component.Type == cdx.ComponentTypeContainer {
			if ref.Digest != "" {
				ref.Tag = ""
			}
			images[ref] = &components[i]
		}
	}
	for _, part := range parts {
		var described []*cdx.Component
		for _, name := range part.names {
			if component := images[name]; component != nil {
				described = append(described, component)
			}
		}
		if described == nil {
			described = append(described, bom.Metadata.Component)
		}
		for _, component := range described {
			references := append(sbom.Items(component.ExternalReferences), cdx.ExternalReference{Type: cdx.ERTypeBOM, URL: part.File, Hashes: sbom.Hashes(store.BlobOf(part.data).Digest)})
			component.ExternalReferences = &references
		}
	}
	bom.Metadata.Tools = &cdx.ToolsChoice{Components: &[]cdx.Component{
		{Type: cdx.ComponentTypeApplication, Name: "bundler"}, {Type: cdx.ComponentTypeApplication, Name: program, Version: s.syft.version},
	}}
	doc, err := encode(bom, KindBundle, platform.Arch)
	doc.Cached = true
	return doc, err
}
