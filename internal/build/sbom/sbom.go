// Package sbom writes a bundle's software bill of materials in CycloneDX format.
package sbom

import (
	"bytes"
	"strconv"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

// The names of the properties that bundler gives to the bundle and to its components.
const (
	PropertyArch = "bundler:arch"
	// PropertyWaivers counts the bundle's PropertyWaiver, so that having none differs from not having recorded them.
	PropertyWaivers = "bundler:waivers"
	PropertyWaiver  = "bundler:waiver"
	// PropertySource names what brings a component, with commas between several.
	PropertySource = "bundler:source"
	// PropertyDigestOf says what an image's digest is of: "manifest", which may be an index, or "config".
	PropertyDigestOf = "bundler:digestOf"
	PropertySignedBy = "bundler:signedBy"
)

const (
	bundleRef = "bundle"
	// upstreamLicence is that of RKE2 and of the CNI plugins.
	upstreamLicence = "Apache-2.0"
)

// Input is what one architecture's SBOM is made from.
type Input struct {
	Config *bundle.Config
	Lock   *lock.Lock
	// ImageIDs has the IDs of the images in RKE2's archives, by name.
	ImageIDs map[string]store.Digest
	// Licences has the licence that each package declares, by the package's digest.
	Licences map[store.Digest]string
	// Addons are those that the bundle installs.
	Addons  []Addon
	Waivers []string
}

// Addon is an add-on. Charts is empty unless it is a chart.
type Addon struct {
	Name   string
	Charts []chart.About
}

// CycloneDX returns one architecture's SBOM. It omits the serial number and time, to keep the bundle reproducible.
func CycloneDX(in Input) ([]byte, error) {
	release, downloads := in.release(), in.downloads()
	d := document{owners: map[string]string{"rke2": release.BOMRef}, brings: map[string][]string{}}
	d.add(release, bundleRef)
	for _, component := range downloads {
		d.add(component, bundleRef)
	}
	for _, addon := range in.Addons {
		parts := addonParts(addon, in.Lock.Addon(addon.Name))
		d.owners[addon.Name] = parts[0].BOMRef
		d.add(parts[0], bundleRef)
		for _, part := range parts[1:] {
			d.add(part, parts[0].BOMRef)
		}
	}
	verified := in.Lock.VerifiedByRef()
	for _, image := range in.Config.Images {
		component, err := container(image, in.ImageIDs[image.Ref], verified[image.Ref])
		if err != nil {
			return nil, err
		}
		d.add(component, d.ownersOf(image)...)
	}

	properties := []cdx.Property{{Name: PropertyArch, Value: string(in.Config.Arch)}, {Name: PropertyWaivers, Value: strconv.Itoa(len(in.Waivers))}}
	for _, waiver := range in.Waivers {
		properties = append(properties, cdx.Property{Name: PropertyWaiver, Value: waiver})
	}
	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{
		Tools:     &cdx.ToolsChoice{Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "bundler"}}},
		Component: &cdx.Component{Type: cdx.ComponentTypePlatform, Name: in.Config.Name, BOMRef: bundleRef, Properties: &properties},
	}
	bom.Components, bom.Dependencies = &d.components, d.dependencies()
	// Many a delta carries this document, so it has no white space.
	return encode(bom, false)
}

// Encode writes a document for people to read too, in version 1.6 of the format.
func Encode(bom *cdx.BOM) ([]byte, error) { return encode(bom, true) }

func encode(bom *cdx.BOM, indented bool) ([]byte, error) {
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(indented).SetEscapeHTML(false).EncodeVersion(bom, cdx.SpecVersion1_6)
	return out.Bytes(), err
}

// document collects components, and what brings each of them.
type document struct {
	components []cdx.Component
	// owners has the component that stands for each source of images.
	owners map[string]string
	brings map[string][]string
}

func (d *document) add(component cdx.Component, owners ...string) {
	d.components = append(d.components, component)
	for _, owner := range owners {
		if brought := d.brings[owner]; len(brought) == 0 || brought[len(brought)-1] != component.BOMRef {
			d.brings[owner] = append(brought, component.BOMRef)
		}
	}
}

// ownersOf gives an image to the bundle itself if the profile names it.
func (d *document) ownersOf(image bundle.Image) (owners []string) {
	for source := range strings.SplitSeq(image.Source, ",") {
		owner, known := d.owners[source]
		if !known {
			owner = bundleRef
		}
		owners = append(owners, owner)
	}
	return owners
}

func (d *document) dependencies() *[]cdx.Dependency {
	var all []cdx.Dependency
	for _, component := range append([]cdx.Component{{BOMRef: bundleRef}}, d.components...) {
		if brought := d.brings[component.BOMRef]; brought != nil {
			all = append(all, cdx.Dependency{Ref: component.BOMRef, Dependencies: &brought})
		}
	}
	return &all
}
