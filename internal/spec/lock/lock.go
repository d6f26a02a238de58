// Package lock reads and writes the lock file, which pins every download of a profile to a digest.
package lock

import (
	"maps"
	"net/url"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Lock pins every download of a profile. It holds upstream URLs, and never a mirror, login, host path or time.
type Lock struct {
	RKE2      RKE2                   `json:"rke2"`
	Platforms map[rke2.Arch]Platform `json:"platforms"`
	Addons    []Addon                `json:"addons,omitempty"`
	// ImageLists pins the downloads in images.lists. A bundle holds their images, but not the lists.
	ImageLists []Input     `json:"imageLists,omitempty"`
	Images     []UsedImage `json:"images,omitempty"`
	// AbsentImages are strings that looked like image references, but that their registries do not have.
	AbsentImages []string `json:"absentImages,omitempty"`
	// Verified lists the images that images.verify applies to, by name.
	Verified    []Verified   `json:"verified,omitempty"`
	TrustedRoot *TrustedRoot `json:"trustedRoot,omitempty"`
}

// RKE2 pins the release.
type RKE2 struct {
	Channel rke2.Channel `json:"channel,omitempty"` // what the profile asked for, if not a version
	Version rke2.Version `json:"version"`
}

// Platform pins what one architecture needs.
type Platform struct {
	// Checksums is not bundled. It is pinned so that an archive added later is verified against the same list.
	Checksums     Input          `json:"checksums"`
	Tarball       *Input         `json:"tarball,omitempty"`
	ImageArchives []ImageArchive `json:"imageArchives"`
	RPM           *RPM           `json:"rpm,omitempty"`
	CNIPlugins    []CNIPlugins   `json:"cniPlugins,omitempty"`
	Files         []Input        `json:"files,omitempty"`
	// Delivered lists the layers that a bundle takes from Files.
	Delivered []Delivery `json:"delivered,omitempty"`
	// Base is not part of Inputs, since only a disk needs it.
	Base *Base `json:"base,omitempty"`
	// Contents describes the tarball, the image archives and the CNI plugins. Read it with ContentsOf.
	Contents []Contents `json:"contents,omitempty"`
}

// Input is one download.
type Input struct {
	URL    string       `json:"url"`
	Size   int64        `json:"size"`
	Digest store.Digest `json:"digest"`
}

// NewInput pins the blob that was downloaded from address.
func NewInput(address string, blob store.Blob) Input {
	return Input{URL: address, Size: blob.Size, Digest: blob.Digest}
}

// Blob identifies the input's content.
func (in Input) Blob() store.Blob { return store.Blob{Digest: in.Digest, Size: in.Size} }

// Name returns the file name at the end of the input's address.
func (in Input) Name() string {
	address, err := url.Parse(in.URL)
	if err != nil {
		return in.Digest.Short()
	}
	return path.Base(address.Path)
}

// Delivery is a layer taken from a download: one member of an archive, or the whole file if Member is "".
type Delivery struct {
	From   store.Digest `json:"from"`
	Member string       `json:"member,omitempty"`
	Role   rke2.Role    `json:"role,omitempty"` // "" for both
	store.Blob
}

// ImageArchive pins an archive of RKE2's images, and lists the images that were found in it.
type ImageArchive struct {
	Sets []rke2.ImageSet `json:"sets"`
	Input
	Images []string `json:"images"`
}

// CNIPlugins pins one version of the reference plugins.
type CNIPlugins struct {
	Version string `json:"version"`
	Input
}

// Arches lists the locked architectures in order.
func (l *Lock) Arches() []rke2.Arch { return slices.Sorted(maps.Keys(l.Platforms)) }

// Inputs lists the files that a build downloads for all architectures, except charts and images.
func (l *Lock) Inputs() []Input {
	var inputs []Input
	for _, arch := range l.Arches() {
		inputs = append(inputs, l.Platforms[arch].Inputs()...)
	}
	for _, addon := range l.Addons {
		inputs = append(inputs, addon.Manifests...)
	}
	if root := l.TrustedRoot; root != nil && root.URL != "" {
		inputs = append(inputs, NewInput(root.URL, root.Blob))
	}
	return append(inputs, l.ImageLists...)
}

// Inputs lists what a build of this architecture downloads.
func (p Platform) Inputs() []Input {
	var inputs []Input
	if p.Tarball != nil {
		inputs = append(inputs, *p.Tarball)
	}
	for _, archive := range p.ImageArchives {
		inputs = append(inputs, archive.Input)
	}
	if p.RPM != nil {
		if p.RPM.Key != nil {
			inputs = append(inputs, *p.RPM.Key)
		}
		inputs = append(inputs, p.RPM.RepoKeys...)
		for _, pkg := range p.RPM.Packages {
			if pkg.Repo != LocalRepo {
				inputs = append(inputs, pkg.Input)
			}
		}
	}
	for _, plugins := range p.CNIPlugins {
		inputs = append(inputs, plugins.Input)
	}
	return append(inputs, p.Files...)
}

// Pins returns every input, checksum lists included, by its address.
func (l *Lock) Pins() map[string]Input {
	pins := map[string]Input{}
	for _, input := range l.Inputs() {
		pins[input.URL] = input
	}
	for _, platform := range l.Platforms {
		pins[platform.Checksums.URL] = platform.Checksums
	}
	delete(pins, "")
	return pins
}

// Core returns the archive that holds the runtime image, or a zero Input.
func (p Platform) Core() Input {
	for _, archive := range p.ImageArchives {
		if slices.Contains(archive.Sets, rke2.Core) {
			return archive.Input
		}
	}
	return Input{}
}

// RKE2Images lists the images in RKE2's own archives.
func (p Platform) RKE2Images() []string {
	var refs []string
	for _, archive := range p.ImageArchives {
		refs = append(refs, archive.Images...)
	}
	slices.Sort(refs)
	return slices.Compact(refs)
}
