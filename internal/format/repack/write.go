// Package repack writes an image archive that holds the same images as one of RKE2's. Upstream's bytes cannot be made
// again without its compressors, but the images can: a listing names their configs, and each config its layers.
package repack

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/store"
)

const (
	maxListing = 8 << 20
	maxConfig  = 1 << 20
	// window is within what RKE2 reads, and small enough for a node to compress with.
	window = 8 << 20
)

// Open returns the listing, the config or the unpacked layer with a digest, and its size. It need not be trusted.
type Open func(store.Digest) (content io.ReadCloser, size int64, err error)

// Plan is an archive whose listing and configs have been verified.
type Plan struct {
	// Blobs lists the configs and then the layers, each once, in the archive's order.
	Blobs []store.Digest

	contents archive.Contents
	manifest []archive.Image
	open     Open
}

// NewPlan reads the listing and the configs of the archive with these contents.
func NewPlan(contents archive.Contents, open Open) (*Plan, error) {
	p := &Plan{contents: contents, open: open}
	listing, err := readJSON[archive.Listing](open, contents.Listing, maxListing)
	if err != nil {
		return nil, fmt.Errorf("the list of images: %w", err)
	}
	var layers []store.Digest
	for _, image := range listing {
		config, err := readJSON[archive.ImageConfig](open, image.Config, maxConfig)
		if err != nil {
			return nil, fmt.Errorf("the config of %v: %w", image.Names, err)
		}
		entry := archive.Image{Config: memberName(image.Config), RepoTags: image.Names, Layers: []string{}}
		for _, layer := range config.RootFS.DiffIDs {
			entry.Layers = append(entry.Layers, memberName(layer))
		}
		p.manifest, p.Blobs, layers = append(p.manifest, entry), append(p.Blobs, image.Config), append(layers, config.RootFS.DiffIDs...)
	}
	p.Blobs = distinct(append(p.Blobs, layers...))
	return p, nil
}

func memberName(d store.Digest) string { return "blobs/sha256/" + d.Hex() }

func distinct(digests []store.Digest) (unique []store.Digest) {
	seen := map[store.Digest]bool{}
	for _, d := range digests {
		if !seen[d] {
			seen[d], unique = true, append(unique, d)
		}
	}
	return unique
}

func readJSON[T any](open Open, d store.Digest, limit int64) (value T, err error) {
	err = read(open, d, limit, func(content io.Reader, _ int64) error {
		data, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return failure.Verification.Mark(json.Unmarshal(data, &value))
	})
	return value, err
}

func read(open Open, d store.Digest, limit int64, use func(content io.Reader, size int64) error) error {
	content, size, err := open(d)
	if err != nil {
		return err
	}
	defer content.Close()
	if size < 0 || size > limit {
		return failure.Verification.Errorf("%s has %d bytes, where there is room for %s", d, size, bytesize.Size(limit))
	}
	return use(store.Verify(content, store.Blob{Digest: d, Size: size}), size)
}

// Write writes the archive as a .tar.zst in the form of `docker save`, with manifest.json first and plain layers. It
// verifies each blob as it goes, so after an error the output must be thrown away.
func (p *Plan) Write(w io.Writer) error {
	packed, err := NewEncoder(w)
	if err != nil {
		return err
	}
	if err := p.WriteTar(packed); err != nil {
		return err
	}
	return packed.Close()
}

// WriteTar is Write without the compression.
func (p *Plan) WriteTar(w io.Writer) error {
	out := tar.NewWriter(w)
	header := func(name string, size int64) error {
		return out.WriteHeader(&tar.Header{Format: tar.FormatGNU, Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o644, ModTime: time.Unix(0, 0)})
	}
	manifest, err := json.Marshal(p.manifest)
	if err == nil {
		err = header("manifest.json", int64(len(manifest)))
	}
	if err == nil {
		_, err = out.Write(manifest)
	}
	if err != nil {
		return err
	}
	room := p.contents.Size
	for _, d := range p.Blobs {
		err := read(p.open, d, room, func(content io.Reader, size int64) error {
			room -= size
			if err := header(memberName(d), size); err != nil {
				return err
			}
			_, err := io.Copy(out, content)
			return err
		})
		if err != nil {
			return err
		}
	}
	return out.Close()
}

// NewEncoder returns the compressor that Write uses. Its output depends only on its input and the library's version.
func NewEncoder(w io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedDefault), zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))
}
