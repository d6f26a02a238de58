// Package imagestore keeps the image names in a node's containerd pointing at the content in the node's archives. RKE2
// imports an archive only when it first sees it, so a tag keeps whichever content came last. Some releases also drop
// the pins that protect an image from the kubelet's garbage collection. This package compares both sides with RKE2's
// own ctr, and imports or pins only what differs.
package imagestore

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

const (
	savedFile = "manifest.json"

	maxListing = 8 << 20
)

// Image is one name in containerd, and the content that it must point at.
type Image struct {
	Name string `json:"name"`
	// Digest is the index's or manifest's digest. It is empty for `docker save` archives, which do not keep it.
	Digest store.Digest `json:"digest,omitempty"`
	// ID is the digest of the image's config.
	ID store.Digest `json:"id,omitempty"`
}

// Differs reports whether two images are known to have different content.
func (i Image) Differs(other Image) bool {
	if i.Digest != "" && other.Digest != "" {
		return i.Digest != other.Digest
	}
	return i.ID != "" && other.ID != "" && i.ID != other.ID
}

// Repository returns the name without its tag or digest.
func (i Image) Repository() string {
	ref, _ := imageref.Parse(i.Name)
	return ref.Name()
}

// NameOf returns the name under which the kubelet looks a reference up, or "" if it is malformed.
func NameOf(reference string) string {
	ref, err := imageref.Parse(reference)
	switch {
	case err != nil:
		return ""
	case ref.Digest != "":
		ref.Tag = ""
	default:
		ref.Tag = cmp.Or(ref.Tag, oci.DefaultTag)
	}
	return ref.String()
}

// Archive is a file in RKE2's images directory.
type Archive struct {
	// Path is the file's path on the node, once it is in place. Its suffix says how it is compressed.
	Path   string
	Open   func() (io.ReadCloser, error)
	Images []Image
}

// List returns the archive's images. An unreadable archive has none, since RKE2 imports nothing from it either.
func (a Archive) List() []Image {
	content, err := a.Open()
	if err != nil {
		return nil
	}
	defer content.Close()
	images, _ := List(content, a.Path)
	return images
}

// OfAddons reports whether name is one of the archives that bundler writes for the add-ons' images.
func OfAddons(name string) bool { return strings.HasPrefix(path.Base(name), "bundler-images.") }

var hexDigest = regexp.MustCompile(`[0-9a-f]{64}`)

// List returns the images of an archive. It stops reading once it has seen the members that list them.
func List(content io.Reader, name string) ([]Image, error) {
	var saved []archive.Image
	var index oci.Index
	err := archive.WalkFile(content, name, archive.Images, func(header *tar.Header, member io.Reader) error {
		decoder := json.NewDecoder(io.LimitReader(member, maxListing))
		switch {
		case header.Name == savedFile && OfAddons(name):
			return decoder.Decode(&saved)
		case header.Name == savedFile:
			return cmp.Or(decoder.Decode(&saved), fs.SkipAll)
		case header.Name == oci.IndexFile && OfAddons(name):
			return cmp.Or(decoder.Decode(&index), fs.SkipAll)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var images []Image
	ids := map[string]store.Digest{}
	for _, image := range saved {
		id, _ := store.ParseDigest("sha256:" + hexDigest.FindString(image.Config))
		for _, tag := range image.RepoTags {
			ids[NameOf(tag)] = id
			images = append(images, Image{Name: NameOf(tag), ID: id})
		}
	}
	if OfAddons(name) {
		images = nil
		for _, entry := range index.Manifests {
			name := entry.Annotations[oci.AnnotationImageName]
			images = append(images, Image{Name: name, Digest: entry.Digest, ID: ids[name]})
		}
	}
	return slices.DeleteFunc(images, func(image Image) bool { return image.Name == "" }), nil
}

// writeFiltered writes the archive as an uncompressed tar that lists only the given image names.
func (a Archive) writeFiltered(w io.Writer, names []string) error {
	content, err := a.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	unwanted := func(name string) bool { return !slices.Contains(names, NameOf(name)) }
	out := tar.NewWriter(w)
	err = archive.WalkFile(content, a.Path, archive.Images, func(header *tar.Header, member io.Reader) error {
		if header.Name != savedFile && header.Name != oci.IndexFile {
			if err := out.WriteHeader(header); err != nil {
				return err
			}
			_, err := io.Copy(out, member)
			return err
		}
		listing, err := filterListing(unwanted, header.Name, json.NewDecoder(io.LimitReader(member, maxListing)))
		if err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
		if err := out.WriteHeader(&tar.Header{Name: header.Name, Mode: 0o644, Size: int64(len(listing))}); err != nil {
			return err
		}
		_, err = out.Write(listing)
		return err
	})
	return cmp.Or(err, out.Close())
}

// filterListing returns index.json or manifest.json without the unwanted image names.
func filterListing(unwanted func(string) bool, member string, decoder *json.Decoder) ([]byte, error) {
	if member == oci.IndexFile {
		var index oci.Index
		if err := decoder.Decode(&index); err != nil {
			return nil, err
		}
		index.Manifests = slices.DeleteFunc(index.Manifests, func(entry oci.Descriptor) bool { return unwanted(entry.Annotations[oci.AnnotationImageName]) })
		return json.Marshal(index)
	}
	var saved []archive.Image
	if err := decoder.Decode(&saved); err != nil {
		return nil, err
	}
	for i := range saved {
		saved[i].RepoTags = slices.DeleteFunc(saved[i].RepoTags, unwanted)
	}
	return json.Marshal(slices.DeleteFunc(saved, func(image archive.Image) bool { return len(image.RepoTags) == 0 }))
}
