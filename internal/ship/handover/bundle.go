package handover

import (
	"context"
	"maps"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/sbom"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// part is one architecture of a bundle, with the documents that describe it.
type part struct {
	*bundle.Platform
	bom  *cdx.BOM
	lock *lock.Lock
}

func readParts(ctx context.Context, b *bundle.Bundle, only rke2.Arch) (parts []part, _ error) {
	arches := b.Arches()
	if only != "" {
		arches = []rke2.Arch{only}
	}
	for _, arch := range arches {
		platform, err := b.Platform(ctx, arch)
		if err != nil {
			return nil, err
		}
		data, err := platform.Document(ctx, bundle.SBOMType)
		if err != nil {
			return nil, err
		}
		one := part{Platform: platform}
		if one.bom, err = sbom.Decode(data); err != nil {
			return nil, err
		}
		if one.lock, err = delta.LockOf(ctx, platform); err != nil {
			return nil, err
		}
		parts = append(parts, one)
	}
	return parts, nil
}

func (p *page) bundle(ctx context.Context, a artifact.Artifact, only rke2.Arch, origin origin) error {
	b, err := a.Bundle()
	if err != nil {
		return err
	}
	r, err := a.DescribeBundle(ctx)
	if err != nil {
		return err
	}
	parts, err := readParts(ctx, b, only)
	if err != nil {
		return err
	}
	var arches, secrets []string
	for _, arch := range b.Arches() {
		arches = append(arches, string(arch))
	}
	for _, secret := range r.Secrets {
		secrets = append(secrets, secret.Name)
	}
	var plugins, sites, root markdown
	if r.Versions.CNIPlugins != "" {
		plugins = literal(r.Versions.CNIPlugins)
	}
	if r.NeedsSite {
		sites = "needed; each is signed apart, and its settings and waivers are not on this page"
	}
	if pinned := parts[0].lock.TrustedRoot; pinned != nil {
		root = literal(pinned.URL+pinned.Path) + " " + literal(string(pinned.Digest))
	}
	p.summary(a, r.Name, r.Size,
		[]markdown{"RKE2", literal(r.Versions.RKE2) + ", installed from " + literal(string(r.Install))},
		[]markdown{"CNI plugins", plugins},
		[]markdown{"Architectures", literals(arches, "")},
		[]markdown{"Secrets that it names but does not hold", literals(secrets, "")},
		[]markdown{"Site files", sites},
		[]markdown{"Trusted root for keyless signatures", root})
	p.origin(origin)
	p.waivers(*parts[0].bom.Metadata.Component)
	for _, one := range parts {
		p.images(one)
		p.software(one)
	}
	p.licences(parts)
	return nil
}

func (p *page) waivers(about cdx.Component) {
	p.section("Waivers")
	waivers := sbom.Values(about, sbom.PropertyWaiver)
	switch {
	case sbom.Values(about, sbom.PropertyWaivers) == nil:
		p.add("**Unknown.** The bundler that built this did not record waivers or licences. Build it again, or read `waive` in its profile.")
	case waivers == nil:
		p.add("The profile waives none of the build's checks.")
	default:
		var rows [][]markdown
		for _, waiver := range waivers {
			rows = append(rows, []markdown{literal(waiver)})
		}
		p.table([]markdown{"Findings that the profile accepts"}, rows)
	}
}

func hashOf(component cdx.Component) store.Digest {
	for _, hash := range sbom.Items(component.Hashes) {
		return store.Digest("sha256:" + hash.Value)
	}
	return ""
}

func (p *page) images(one part) {
	sizes, verified := map[string]int64{}, one.lock.VerifiedByRef()
	for _, image := range one.lock.Images {
		for _, blob := range image.Blobs[one.Arch] {
			sizes[image.Ref] += blob.Size
		}
	}
	var signed, unverified [][]markdown
	for _, component := range sbom.Items(one.bom.Components) {
		if component.Type != cdx.ComponentTypeContainer {
			continue
		}
		ref := component.BOMRef
		digest, bytes := literal(string(hashOf(component))), size(sizes[ref])
		if slices.Contains(sbom.Values(component, sbom.PropertyDigestOf), "config") {
			digest = "ID " + digest
		}
		if sizes[ref] == 0 {
			bytes = "in an archive"
		}
		row := []markdown{literal(ref), literals(sbom.Values(component, sbom.PropertySource), "–"), digest, bytes}
		if signers := verified[ref].Signers(); signers != nil {
			signed = append(signed, append(row, literals(signers, "")))
		} else {
			unverified = append(unverified, row)
		}
	}
	head := []markdown{"Image", "Brought by", "Digest", "Size"}
	p.section("Verified images for " + literal(string(one.Arch)))
	p.add("The build checked the publisher's signature of " + count(len(signed), "image") + ".")
	p.table(append(slices.Clone(head), "Signed by"), signed)
	p.section("Unverified images for " + literal(string(one.Arch)))
	p.add("The build pinned " + count(len(unverified), "image") + " by digest or by RKE2's checksums, without checking who made them.")
	p.table(head, unverified)
	p.table([]markdown{"Further archives of images, from the profile's files", "Digest", "Size"}, one.ownArchives())
}

// ownArchives lists the files from which RKE2 imports images that the SBOM does not name.
func (one part) ownArchives() (rows [][]markdown) {
	for _, entry := range one.Entries {
		isRKE2s := slices.ContainsFunc(one.lock.Platforms[one.Arch].ImageArchives, func(a lock.ImageArchive) bool { return a.Digest == entry.Digest })
		if entry.Type == layout.File && archive.HasImagesSuffix(entry.Path) && rootdir.Beneath(entry.Path, layout.ImagesDir) && entry.Tar == nil && !isRKE2s {
			rows = append(rows, []markdown{literal(entry.Path), literal(string(entry.Digest)), size(entry.Size)})
		}
	}
	return rows
}

// software lists all components but the images, with subcharts after their charts.
func (one part) software() (components []cdx.Component) {
	for _, component := range sbom.Items(one.bom.Components) {
		if component.Type != cdx.ComponentTypeContainer {
			components = append(append(components, component), sbom.Items(component.Components)...)
		}
	}
	return components
}

func kindOf(component cdx.Component) markdown {
	switch {
	case strings.HasPrefix(component.PackageURL, "pkg:rpm/"):
		return "package"
	case strings.HasPrefix(component.PackageURL, "pkg:helm/") && component.BOMRef == "":
		return "subchart"
	case strings.HasPrefix(component.PackageURL, "pkg:helm/"):
		return "chart"
	case component.Type == cdx.ComponentTypeFile:
		return "download"
	case strings.HasPrefix(component.BOMRef, "addon:"):
		return "add-on"
	}
	return "program"
}

func (p *page) software(one part) {
	sizes := map[store.Digest]int64{}
	for _, input := range one.lock.Inputs() {
		sizes[input.Digest] = input.Size
	}
	for _, addon := range one.lock.Addons {
		if addon.Chart != nil {
			sizes[addon.Chart.Digest] = addon.Chart.Size
		}
	}
	for _, layer := range one.Layers {
		sizes[layer.Digest] = layer.Size
	}
	var rows [][]markdown
	for _, component := range one.software() {
		var source string
		for _, reference := range sbom.Items(component.ExternalReferences) {
			if reference.Type == cdx.ERTypeDistribution {
				source = reference.URL
			}
		}
		var bytes markdown = "–"
		if known, ok := sizes[hashOf(component)]; ok {
			bytes = size(known)
		}
		rows = append(rows, []markdown{literal(component.Name), kindOf(component), literal(component.Version), literals(sbom.Licences(component), "–"), bytes, literal(source)})
	}
	p.section("Other contents for " + literal(string(one.Arch)))
	p.add("This architecture takes " + size(one.Size()) + " in all, and puts " + count(len(one.Entries), "path") + " on nodes, the profile's own files and settings included.")
	p.table([]markdown{"Name", "Kind", "Version", "Licence", "Size", "Source"}, rows)
}

func (p *page) licences(parts []part) {
	users := map[string][]string{}
	for _, one := range parts {
		for _, component := range one.software() {
			licences := sbom.Licences(component)
			if licences == nil && component.PackageURL != "" {
				licences = []string{""}
			}
			for _, licence := range licences {
				users[licence] = append(users[licence], component.Name)
			}
		}
	}
	var rows [][]markdown
	for _, licence := range slices.Sorted(maps.Keys(users)) {
		name := literal(licence)
		if licence == "" {
			name = "**none recorded**"
		}
		rows = append(rows, []markdown{name, literals(slices.Compact(slices.Sorted(slices.Values(users[licence]))), "")})
	}
	p.section("Licences")
	p.add("These are as packages and charts declare them. `bundler sbom` lists the packages inside the images, with theirs.")
	p.table([]markdown{"Licence", "Of"}, rows)
}
