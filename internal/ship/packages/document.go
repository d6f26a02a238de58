package packages

import (
	"fmt"
	"regexp"
	"slices"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/sbom"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Kind says what a document describes.
type Kind string

// The kinds of document.
const (
	KindBundle   Kind = "bundle"
	KindImage    Kind = "image"
	KindPrograms Kind = "programs"
	KindRoot     Kind = "root"
)

// propertyDocument holds a document's Kind, and marks its file as one that a later run may replace.
const propertyDocument = "bundler:document"

// Document is one SBOM. Its JSON keys are a contract with scripts.
type Document struct {
	// File is its name in a directory, which follows from its content.
	File string    `json:"file"`
	Kind Kind      `json:"kind"`
	Arch rke2.Arch `json:"arch"`
	// Image is set for KindImage.
	Image      string `json:"image,omitempty"`
	Components int    `json:"components"`
	// Cached says that syft did not have to run.
	Cached bool `json:"cached"`

	data []byte
	// names are all those of an image, and syft is the version that listed it.
	names []imageref.Reference
	syft  string
	// links are the digests of the documents that this one refers to.
	links []store.Digest
}

// newDocument makes syft's result a document about a component. It drops what differs from run to run.
func newDocument(kind Kind, arch rke2.Arch, about cdx.Component, found []byte, cached bool) (Document, error) {
	bom, err := sbom.Decode(found)
	if err != nil {
		return Document{}, fmt.Errorf("what %s wrote for %s: %w", program, about.Name, err)
	}
	properties := append(sbom.Items(about.Properties), cdx.Property{Name: sbom.PropertyArch, Value: string(arch)})
	about.Properties = &properties
	bom.SerialNumber, bom.Metadata.Timestamp, bom.Metadata.Component = "", "", &about
	doc, err := encode(bom, kind, arch)
	doc.Cached = cached
	return doc, err
}

func encode(bom *cdx.BOM, kind Kind, arch rke2.Arch) (Document, error) {
	about := bom.Metadata.Component
	properties := append(sbom.Items(about.Properties), cdx.Property{Name: propertyDocument, Value: string(kind)})
	about.Properties = &properties
	data, err := sbom.Encode(bom)
	return describe(bom, kind, arch, data), err
}

// readDocument reads a document that encode wrote.
func readDocument(data []byte) (Document, error) {
	bom, err := sbom.Decode(data)
	if err != nil {
		return Document{}, err
	}
	kinds, arches := sbom.Values(*bom.Metadata.Component, propertyDocument), sbom.Values(*bom.Metadata.Component, sbom.PropertyArch)
	if len(kinds) != 1 || len(arches) != 1 {
		return Document{}, failure.Verification.Errorf("the SBOM is not one from `bundler sbom`")
	}
	return describe(bom, Kind(kinds[0]), rke2.Arch(arches[0]), data), nil
}

// maxStem leaves room in a file's name for an image's ID, the architecture and the extension.
const maxStem = 200

var notInName = regexp.MustCompile(`[^\w.-]+`)

func describe(bom *cdx.BOM, kind Kind, arch rke2.Arch, data []byte) Document {
	doc := Document{Kind: kind, Arch: arch, Components: len(sbom.Items(bom.Components)), data: data}
	stem, about := string(kind), bom.Metadata.Component
	if hashes := sbom.Items(about.Hashes); kind == KindImage && len(hashes) > 0 {
		doc.Image = about.Name + ":" + about.Version
		if _, err := imageref.Parse(doc.Image); err != nil {
			doc.Image = about.Name + "@" + about.Version
		}
		// The ID keeps apart two names that differ only in their punctuation.
		stem = fmt.Sprintf("%s.%.*s.%.12s", kind, maxStem, doc.Image, hashes[0].Value)
	}
	doc.File = notInName.ReplaceAllString(stem+"."+string(arch), "_") + extension
	if tools := bom.Metadata.Tools; tools != nil {
		for _, tool := range sbom.Items(tools.Components) {
			if tool.Name == program {
				doc.syft = tool.Version
			}
		}
	}
	for _, component := range append(slices.Clone(sbom.Items(bom.Components)), *about) {
		for _, reference := range sbom.Items(component.ExternalReferences) {
			if hashes := sbom.Items(reference.Hashes); kind == KindBundle && reference.Type == cdx.ERTypeBOM && len(hashes) > 0 {
				doc.links = append(doc.links, store.Digest("sha256:"+hashes[0].Value))
			}
		}
	}
	return doc
}

// distinct keeps the first document of each file name, as when two archives hold one image.
func distinct(docs []Document) []Document {
	seen := map[string]bool{}
	return slices.DeleteFunc(docs, func(doc Document) bool {
		repeated := seen[doc.File]
		seen[doc.File] = true
		return repeated
	})
}
