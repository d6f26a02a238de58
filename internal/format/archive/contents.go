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

// unpackedSize returns the size of a member, or the size in its trailer if it is gzipped and that is larger.
// start is what has been read of the member, and rest is the remainder.
func unpackedSize(size int64, start []byte, rest io.Reader) (int64, error) {
	const trailer = 4
	if Suffix(start[:min(len(start), 2)]) != ".gz" || size < trailer {
		return size, nil
	}
	end := start
	if int64(len(start)) < size {
		end = make([]byte, trailer)
		if _, err := io.CopyN(io.Discard, rest, size-int64(len(start))-trailer); err != nil {
			return 0, err
		}
		if _, err := io.ReadFull(rest, end); err != nil {
			return 0, err
		}
	}
	return max(size, int64(binary.LittleEndian.Uint32(end[len(end)-trailer:]))), nil
}
