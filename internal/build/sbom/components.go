package sbom

import (
	"cmp"
	"net/url"
	"path"
	"strconv"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/github/go-spdx/v2/spdxexp"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

func (in Input) release() cdx.Component {
	version := in.Lock.RKE2.Version.String()
	release := cdx.Component{Type: cdx.ComponentTypeApplication, Name: "rke2", Version: version, BOMRef: "rke2"}
	if tarball := in.Lock.Platforms[in.Config.Arch].Tarball; tarball != nil {
		release = download(cdx.ComponentTypeApplication, "rke2", version, *tarball)
	}
	release.PackageURL, release.Licenses = "pkg:github/rancher/rke2@"+url.QueryEscape(version), licences(upstreamLicence)
	return release
}

func (in Input) downloads() (components []cdx.Component) {
	pinned := in.Lock.Platforms[in.Config.Arch]
	for _, archive := range pinned.ImageArchives {
		components = append(components, download(cdx.ComponentTypeFile, archive.Name(), in.Lock.RKE2.Version.String(), archive.Input))
	}
	for _, plugins := range pinned.CNIPlugins {
		component := download(cdx.ComponentTypeApplication, "cni-plugins", plugins.Version, plugins.Input)
		component.PackageURL, component.Licenses = "pkg:github/containernetworking/plugins@v"+plugins.Version, licences(upstreamLicence)
		components = append(components, component)
	}
	if pinned.RPM != nil {
		for _, pkg := range pinned.RPM.Packages {
			components = append(components, rpmPackage(pkg, in.Licences[pkg.Digest]))
		}
	}
	for _, input := range pinned.Files {
		components = append(components, download(cdx.ComponentTypeFile, input.Name(), "", input))
	}
	return components
}

func download(kind cdx.ComponentType, name, version string, input lock.Input) cdx.Component {
	return cdx.Component{
		Type: kind, Name: name, Version: version, BOMRef: input.URL, Hashes: Hashes(input.Digest),
		ExternalReferences: &[]cdx.ExternalReference{{Type: cdx.ERTypeDistribution, URL: input.URL}},
	}
}

// addonParts returns the add-on, and then its downloaded manifests.
func addonParts(addon Addon, pinned lock.Addon) []cdx.Component {
	parts := []cdx.Component{{Type: cdx.ComponentTypeApplication, Name: addon.Name, BOMRef: "addon:" + addon.Name}}
	if pinned.Chart != nil && len(addon.Charts) > 0 {
		parts[0] = helmChart(addon.Charts, *pinned.Chart)
		parts[0].BOMRef = "addon:" + addon.Name + "/0"
	}
	for i, input := range pinned.Manifests {
		part := download(cdx.ComponentTypeFile, input.Name(), "", input)
		part.BOMRef = "addon:" + addon.Name + "/" + strconv.Itoa(i)
		parts = append(parts, part)
	}
	for i := range parts {
		parts[i].Properties = &[]cdx.Property{{Name: PropertySource, Value: addon.Name}}
	}
	return parts
}

// helmChart nests the subcharts, which follow the chart in charts.
func helmChart(charts []chart.About, pinned lock.Chart) cdx.Component {
	component := chartComponent(charts[0], pinned.Repo, pinned.URL)
	component.Hashes = Hashes(pinned.Digest)
	var subcharts []cdx.Component
	for _, about := range charts[1:] {
		subcharts = append(subcharts, chartComponent(about, "", ""))
	}
	if subcharts != nil {
		component.Components = &subcharts
	}
	return component
}

func chartComponent(about chart.About, repository, address string) cdx.Component {
	component := cdx.Component{
		Type: cdx.ComponentTypeApplication, Name: about.Name, Version: about.Version, Licenses: licences(about.Licence),
		PackageURL: "pkg:helm/" + url.PathEscape(about.Name) + "@" + url.QueryEscape(about.Version),
	}
	if repository != "" {
		component.PackageURL += "?" + url.Values{"repository_url": {repository}}.Encode()
	}
	var references []cdx.ExternalReference
	refer := func(kind cdx.ExternalReferenceType, addresses ...string) {
		for _, address := range addresses {
			// A chart's author may write anything here, and the schema takes only URLs.
			if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
				parsed.User = nil
				references = append(references, cdx.ExternalReference{Type: kind, URL: parsed.String()})
			}
		}
	}
	refer(cdx.ERTypeDistribution, address)
	refer(cdx.ERTypeWebsite, about.Home)
	refer(cdx.ERTypeVCS, about.Sources...)
	if references != nil {
		component.ExternalReferences = &references
	}
	return component
}

// Hashes returns a digest as CycloneDX lists it, or nil for none.
func Hashes(digest store.Digest) *[]cdx.Hash {
	if digest == "" {
		return nil
	}
	return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: digest.Hex()}}
}

// maxExpression bounds what is parsed as an expression. The kernel's, which is among the longest, has about 1,500 bytes.
const maxExpression = 4 << 10

// licences gives a declared licence as an SPDX expression if it is one, and otherwise as a name, such as "ASL 2.0".
func licences(declared string) *cdx.Licenses {
	if declared == "" {
		return nil
	}
	if len(declared) <= maxExpression {
		if valid, _ := spdxexp.ValidateLicenses([]string{declared}); valid {
			return &cdx.Licenses{{Expression: declared}}
		}
	}
	return &cdx.Licenses{{License: &cdx.License{Name: declared}}}
}

func rpmPackage(pkg lock.Package, licence string) cdx.Component {
	component := download(cdx.ComponentTypeLibrary, pkg.Name, pkg.Version, pkg.Input)
	version, qualifiers := pkg.Version, url.Values{"arch": {pkg.Arch}}
	if epoch, rest, ok := strings.Cut(version, ":"); ok {
		version = rest
		qualifiers.Set("epoch", epoch)
	}
	component.PackageURL = "pkg:rpm/" + url.QueryEscape(pkg.Repo) + "/" + url.QueryEscape(pkg.Name) + "@" + url.QueryEscape(version) + "?" + qualifiers.Encode()
	component.Licenses = licences(licence)
	return component
}

// container identifies an image in RKE2's archives by its ID, since they do not keep the digest that a registry knows.
func container(image bundle.Image, id store.Digest, verified lock.Verified) (cdx.Component, error) {
	ref, err := imageref.Parse(image.Ref)
	if err != nil {
		return cdx.Component{}, err
	}
	digest, digestOf := image.Digest, "manifest"
	if digest == "" {
		digest, digestOf = id, "config"
	}
	properties := []cdx.Property{{Name: PropertySource, Value: image.Source}}
	purl, qualifiers := "pkg:oci/"+path.Base(ref.Name()), url.Values{"repository_url": {ref.Name()}}
	if digest != "" {
		purl += "@" + url.QueryEscape(string(digest))
		properties = append(properties, cdx.Property{Name: PropertyDigestOf, Value: digestOf})
	}
	if ref.Tag != "" {
		qualifiers.Set("tag", ref.Tag)
	}
	for _, signer := range verified.Signers() {
		properties = append(properties, cdx.Property{Name: PropertySignedBy, Value: signer})
	}
	return cdx.Component{
		Type: cdx.ComponentTypeContainer, Name: ref.Name(), Version: cmp.Or(ref.Tag, string(ref.Digest)), BOMRef: image.Ref,
		Hashes: Hashes(digest), PackageURL: purl + "?" + qualifiers.Encode(), Properties: &properties,
	}, nil
}
