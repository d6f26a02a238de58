package repack

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"runtime"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/store"
)

// Blobs holds the listing, the configs and the unpacked layers of an archive, by digest. They are the same for
// upstream's archive and for one that Write made of it.
type Blobs map[store.Digest]*io.SectionReader

// Open is the Open of a Plan. A blob is missing if a config does not describe the layers beside it.
func (b Blobs) Open(d store.Digest) (io.ReadCloser, int64, error) {
	blob := b[d]
	if blob == nil {
		return nil, 0, failure.Verification.Errorf("the archive holds nothing that unpacks to %s", d)
	}
	return io.NopCloser(io.NewSectionReader(blob, 0, blob.Size())), blob.Size(), nil
}

// Unpack reads an image archive, which is compressed as its name says, and adds to space the blobs that keep accepts.
func Unpack(r io.Reader, name string, space *scratch.File, keep func(store.Digest) bool) (Blobs, error) {
	// Free the zstd window before the caller allocates another.
	defer runtime.GC()
	u := unpacker{space: space, keep: keep, blobs: Blobs{}, digests: map[string]store.Digest{}, room: archive.Images.Bytes}
	if err := archive.WalkFile(r, name, archive.Images, u.visit); err != nil {
		return nil, err
	}
	for i, image := range u.images {
		u.images[i].ID = u.digests[path.Clean(image.Config)]
	}
	if listing, ok := archive.ListingOf(u.images); ok {
		data := listing.Encode()
		u.blobs[store.BlobOf(data).Digest] = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	return u.blobs, nil
}

type unpacker struct {
	space *scratch.File
	keep  func(store.Digest) bool
	blobs Blobs

	images  []archive.Image
	digests map[string]store.Digest
	room    int64
}

func (u *unpacker) visit(header *tar.Header, content io.Reader) error {
	switch {
	case header.Name == "manifest.json":
		return json.NewDecoder(io.LimitReader(content, maxListing)).Decode(&u.images)
	case header.Typeflag != tar.TypeReg:
		return nil
	}
	plain, err := archive.Sniff(content)
	if err != nil {
		return fmt.Errorf("%s: %w", header.Name, err)
	}
	defer plain.Close()
	var hasher store.Hasher
	start := u.space.Size()
	blob, err := u.space.Add(io.TeeReader(io.LimitReader(plain, u.room+1), &hasher))
	if err != nil {
		return fmt.Errorf("%s: %w", header.Name, err)
	}
	u.room -= blob.Size()
	if u.room < 0 {
		return fmt.Errorf("its layers unpack to more than the limit of %s", bytesize.Size(archive.Images.Bytes))
	}
	digest := hasher.Blob().Digest
	u.digests[header.Name] = digest
	if u.blobs[digest] == nil && u.keep(digest) {
		u.blobs[digest] = blob
	} else {
		u.space.Rewind(start)
	}
	return nil
}
