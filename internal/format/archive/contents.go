package archive

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// Contents identifies the images in an archive, however the archive and its layers are packed. The zero value stands
// for an archive that holds more than a Listing can say.
type Contents struct {
	// Listing is the digest of the encoded Listing.
	Listing store.Digest `json:"listing"`
	// Size is at least the size of all configs and unpacked layers together.
	Size int64 `json:"size"`
}

// Listing names the images of an archive. Each config in turn gives the digests of its unpacked layers.
type Listing []Listed

// Listed is one image of a Listing.
type Listed struct {
	Config store.Digest `json:"config"`
	Names  []string     `json:"names"`
}

// ImageConfig is the part of an image's config that gives the digests of its unpacked layers.
type ImageConfig struct {
	RootFS struct {
		DiffIDs []store.Digest `json:"diff_ids"`
	} `json:"rootfs"`
}

// Encode returns the bytes that Contents.Listing is the digest of. Bundles sign that, so the encoding cannot change.
func (l Listing) Encode() []byte {
	data, _ := json.Marshal(l) // strings always encode
	return data
}

// ListingOf lists the images that ScanImages found. It reports false if the config of one is not a small JSON file.
func ListingOf(images []Image) (Listing, bool) {
	listing := Listing{}
	for _, image := range images {
		if image.ID == "" {
			return nil, false
		}
		listing = append(listing, Listed{Config: image.ID, Names: append([]string{}, image.RepoTags...)})
	}
	return listing, true
}

// contentsOf returns no Contents if an OCI index gives an image a name that manifest.json lacks, since containerd goes
// by the index, and an archive written from the listing would lose that name.
func contentsOf(images []Image, index description, size int64) Contents {
	listing, ok := ListingOf(images)
	if !ok {
		return Contents{}
	}
	names := map[string]bool{"": true}
	for _, image := range images {
		for _, tag := range image.RepoTags {
			names[imageref.CanonicalName(tag)] = true
		}
	}
	if slices.ContainsFunc(index.Manifests, func(entry indexEntry) bool { return !names[imageref.CanonicalName(entry.Annotations.Name)] }) {
		return Contents{}
	}
	return Contents{Listing: store.BlobOf(listing.Encode()).Digest, Size: size}
}

// unpackedSize returns the most that a member is taken to unpack to. start is its first bytes.
func unpackedSize(size int64, start []byte, rest *tail) (int64, error) {
	// generousRatio is far above what programs compress by.
	const generousRatio = 32
	switch Suffix(start[:min(len(start), sniffSize)]) {
	case "":
		return size, nil
	case ".gz":
		// The trailer tells too little if the stream has several members, as eStargz has, or if it is over 4 GiB.
		_, err := io.Copy(io.Discard, rest)
		if stated := int64(binary.LittleEndian.Uint32(rest.last[:])); stated >= size/2 {
			return max(size, stated), err
		} else if err != nil {
			return 0, err
		}
	}
	return generousRatio * size, nil
}

// tail remembers the last bytes that were read through it.
type tail struct {
	r    io.Reader
	last [4]byte
}

func (t *tail) Read(p []byte) (int, error) {
	n, err := t.r.Read(p)
	fresh := min(n, len(t.last))
	kept := copy(t.last[:], t.last[fresh:])
	copy(t.last[kept:], p[n-fresh:n])
	return n, err
}
