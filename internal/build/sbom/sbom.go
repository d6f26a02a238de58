// Package sbom writes a bundle's software bill of materials in CycloneDX format.
package sbom

import (
	"bytes"
	"cmp"
	"net/url"
	"path"
	"strconv"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

// CycloneDX returns one architecture's SBOM. It omits the serial number and time, to keep the bundle reproducible.
func CycloneDX(config *bundle.Config, locked *lock.Lock) ([]byte, error) {
	pinned, version := locked.Platforms[config.Arch], locked.RKE2.Version.String()

	release := cdx.Component{Type: cdx.ComponentTypeApplication, Name: "rke2", Version: version, BOMRef: "rke2"}
	if pinned.Tarball != nil {
		release = download(cdx.ComponentTypeApplication, "rke2", version, *pinned.Tarball)
	}
	release.PackageURL = "pkg:github/rancher/rke2@" + url.QueryEscape(version)
	components := []cdx.Component{release}

	for _, archive := range pinned.ImageArchives {
		components = append(components, download(cdx.ComponentTypeFile, archive.Name(), version, archive.Input))
	}
	for _, plugins := range pinned.CNIPlugins {
		component := download(cdx.ComponentTypeApplication, "cni-plugins", plugins.Version, plugins.Input)
		component.PackageURL = "pkg:github/containernetworking/plugins@v" + plugins.Version
		components = append(components, component)
	}
	if pinned.RPM != nil {
		for _, pkg := range pinned.RPM.Packages {
			components = append(components, rpmPackage(pkg))
		}
	}
	for _, input := range pinned.Files {
		components = append(components, download(cdx.ComponentTypeFile, input.Name(), "", input))
	}
	for _, addon := range locked.Addons {
		if !addon.Absent {
			components = append(components, addonParts(addon)...)
		}
	}
	for _, image := range config.Images {
		component, err := container(image)
		if err != nil {
			return nil, err
		}
		components = append(components, component)
	}

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{
		Tools: &cdx.ToolsChoice{Components: &[]cdx.Component{{Type: cdx.ComponentTypeApplication, Name: "bundler"}}},
		Component: &cdx.Component{
			Type: cdx.ComponentTypePlatform, Name: config.Name, BOMRef: "bundle",
			Properties: &[]cdx.Property{{Name: "bundler:arch", Value: string(config.Arch)}},
		},
	}
	bom.Components = &components
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false).EncodeVersion(bom, cdx.SpecVersion1_6)
	return out.Bytes(), err
}

func download(kind cdx.ComponentType, name, version string, input lock.Input) cdx.Component {
	return cdx.Component{
		Type: kind, Name: name, Version: version, BOMRef: input.URL, Hashes: hashes(input.Digest),
		ExternalReferences: &[]cdx.ExternalReference{{Type: cdx.ERTypeDistribution, URL: input.URL}},
	}
}

func addonParts(addon lock.Addon) []cdx.Component {
	var parts []cdx.Component
	if chart := addon.Chart; chart != nil {
		parts = append(parts, cdx.Component{Type: cdx.ComponentTypeApplication, Name: chart.Name, Version: chart.Version, Hashes: hashes(chart.Digest)})
	}
	for _, input := range addon.Manifests {
		parts = append(parts, download(cdx.ComponentTypeFile, input.Name(), "", input))
	}
	for i := range parts {
		parts[i].BOMRef = "addon:" + addon.Name + "/" + strconv.Itoa(i)
		parts[i].Properties = &[]cdx.Property{{Name: "bundler:source", Value: addon.Name}}
	}
	return parts
}

func hashes(digest store.Digest) *[]cdx.Hash {
	if digest == "" {
		return nil
	}
	return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: digest.Hex()}}
}

func rpmPackage(pkg lock.Package) cdx.Component {
	component := download(cdx.ComponentTypeLibrary, pkg.Name, pkg.Version, pkg.Input)
	version, qualifiers := pkg.Version, url.Values{"arch": {pkg.Arch}}
	if epoch, rest, ok := strings.Cut(version, ":"); ok {
		version = rest
		qualifiers.Set("epoch", epoch)
	}
	component.PackageURL = "pkg:rpm/" + url.QueryEscape(pkg.Repo) + "/" + url.QueryEscape(pkg.Name) + "@" + url.QueryEscape(version) + "?" + qualifiers.Encode()
	return component
}

func container(image bundle.Image) (cdx.Component, error) {
	ref, err := imageref.Parse(image.Ref)
	if err != nil {
		return cdx.Component{}, err
	}
	name := ref.Registry + "/" + ref.Repository
	purl, qualifiers := "pkg:oci/"+path.Base(name), url.Values{"repository_url": {name}}
	if image.Digest != "" {
		purl += "@" + url.QueryEscape(string(image.Digest))
	}
	if ref.Tag != "" {
		qualifiers.Set("tag", ref.Tag)
	}
	return cdx.Component{
		Type: cdx.ComponentTypeContainer, Name: name, Version: cmp.Or(ref.Tag, string(ref.Digest)), BOMRef: image.Ref,
		Hashes: hashes(image.Digest), PackageURL: purl + "?" + qualifiers.Encode(),
		Properties: &[]cdx.Property{{Name: "bundler:source", Value: image.Source}},
	}, nil
}
