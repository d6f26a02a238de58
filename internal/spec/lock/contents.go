package lock

import (
	"encoding/json"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// contentsVersion is part of every checksum. Raise it when a scan would find something else in the same archive.
const contentsVersion = "bundler/contents/v2"

// Contents is what was found in a pinned archive, so that a build from the lock need not unpack it.
type Contents struct {
	// Of is the archive's file name.
	Of string `json:"of"`
	// Listing and Unpacked identify the images of an image archive, however it is packed. An archive that a patch cannot
	// rebuild has neither.
	Listing  store.Digest `json:"listing,omitempty"`
	Unpacked int64        `json:"unpacked,omitempty"`
	// Images are those of an image archive, by name.
	Images []ImageID `json:"images,omitempty"`
	// Members are the files and links of an archive of programs.
	Members []Member `json:"members,omitempty"`
	// Foreign lists the programs and images that are built for another architecture than the platform's.
	Foreign []Built `json:"foreign,omitempty"`
	// Checksum covers the other fields and the archive's pin. It detects a bad merge or an edit, but not a forgery.
	Checksum store.Digest `json:"checksum,omitempty"`
}

// ImageID identifies an image by the digest of its config. An archive does not keep the digest that a registry knows.
type ImageID struct {
	Ref string       `json:"ref"`
	ID  store.Digest `json:"id"`
}

// ImageIDs returns the IDs of the images in some archives, by name.
func ImageIDs(archives []Contents) map[string]store.Digest {
	ids := map[string]store.Digest{}
	for _, c := range archives {
		for _, image := range c.Images {
			ids[image.Ref] = image.ID
		}
	}
	return ids
}

// Member is a file in an archive of programs or, if Link is set, a symbolic link.
type Member struct {
	Path       string       `json:"path"`
	Link       string       `json:"link,omitempty"`
	Executable bool         `json:"executable,omitempty"`
	Size       int64        `json:"size,omitempty"`
	Digest     store.Digest `json:"digest,omitempty"`
}

// Built is a program or an image, with the architecture that it declares.
type Built struct {
	Name string `json:"name"`
	Arch string `json:"arch"`
}

// Seal returns the contents with the name and the checksum that bind them to one platform's archive.
func (c Contents) Seal(arch rke2.Arch, archive Input) Contents {
	c.Of, c.Checksum = archive.Name(), ""
	data, _ := json.Marshal([]any{contentsVersion, arch, archive.Blob(), c}) // strings and numbers always encode
	c.Checksum = store.BlobOf(data).Digest
	return c
}

// Describes reports whether the contents are unchanged since they were sealed for this archive.
func (c Contents) Describes(arch rke2.Arch, archive Input) bool {
	return c.Of == archive.Name() && c.Checksum == c.Seal(arch, archive).Checksum
}

// ContentsOf returns what the platform records of one of its archives, unless that is missing or fails its checksum.
func (p Platform) ContentsOf(arch rke2.Arch, archive Input) (Contents, bool) {
	i := slices.IndexFunc(p.Contents, func(c Contents) bool { return c.Describes(arch, archive) })
	if i < 0 {
		return Contents{}, false
	}
	return p.Contents[i], true
}
