package archive

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/store"
)

// Images limits an archive of container images. RKE2's largest has about 200 members and 3 GiB.
var Images = Limits{Members: 100_000, Bytes: 256 << 30}

const maxImageManifest = 8 << 20

// Image is one entry of manifest.json, in the form that `docker save` writes.
type Image struct {
	Config   string
	RepoTags []string
	Layers   []string
	// Misspelt is a member that the image needs but whose name in the tar differs, as by a leading "./". containerd
	// still imports the image, but RKE2 does not find its runtime image that way.
	Misspelt string `json:"-"`
	// Architecture is the one in the image's config; "" if it names none.
	Architecture string `json:"-"`
	// ID is the digest of the image's config; "" if that is not a small JSON file.
	ID store.Digest `json:"-"`
}

// description holds the fields that are needed from an image config or an OCI index.
type description struct {
	Architecture string
	Manifests    []indexEntry

	digest store.Digest
}

type indexEntry struct {
	Annotations struct {
		Name string `json:"io.containerd.image.name"`
	}
}

const (
	maxDescription  = 1 << 20
	maxArchitecture = 64
)

// Scanned is what ScanImages finds in an archive.
type Scanned struct {
	Images   []Image
	Contents Contents
	// Files is what ImageFiles would return for the Directory. It is nil unless manifest.json precedes the image's layers.
	Files map[string][]byte
}

// ScanImages lists the images in an archive. It fails if RKE2 could not decompress it, or if an image lacks a blob.
func ScanImages(r io.Reader, name string, window uint64) (Scanned, error) {
	return ScanImagesFor(r, name, window, Directory{})
}

// ScanImagesFor is ScanImages that also collects the small files in one directory of an image.
func ScanImagesFor(r io.Reader, name string, window uint64, dir Directory) (Scanned, error) {
	plain, err := DecompressWithin(r, name, window)
	if err != nil {
		return Scanned{}, fmt.Errorf("not compressed as its name says: %w", err)
	}
	defer plain.Close()

	s := imageScan{dir: dir, present: map[string]bool{}, stored: map[string]bool{}, described: map[string]description{}}
	switch err := walk(plain, Images, s.visit); {
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return Scanned{}, fmt.Errorf("its zstd window is above the %s that RKE2 can read", bytesize.Size(int64(window)))
	case errors.Is(err, zstd.ErrMagicMismatch):
		return Scanned{}, errors.New("not compressed with zstd, as its name says")
	case err != nil:
		return Scanned{}, err
	}
	if err := s.finish(); err != nil {
		return Scanned{}, err
	}
	scanned := Scanned{Images: s.images, Contents: contentsOf(s.images, s.described["index.json"], s.size)}
	if s.collector != nil && len(s.collector.pending) == 0 {
		scanned.Files = s.collector.files()
	}
	return scanned, nil
}

type imageScan struct {
	images []Image
	// present has the members by their clean names, and stored by their names in the tar.
	present, stored map[string]bool
	described       map[string]description
	size            int64
	dir             Directory
	collector       *collector // nil until manifest.json shows the image that has dir
}

func (s *imageScan) visit(header *tar.Header, rawName string, content io.Reader) error {
	s.stored[rawName] = true
	s.present[header.Name] = header.Typeflag != tar.TypeDir
	if header.Name == "manifest.json" {
		if header.Size > maxImageManifest {
			return fmt.Errorf("manifest.json is larger than the limit of %s", bytesize.Size(maxImageManifest))
		}
		if err := json.NewDecoder(content).Decode(&s.images); err != nil {
			return fmt.Errorf("manifest.json: %w", err)
		}
		s.collector = s.dir.collector(s.images)
		return nil
	}
	wanted := header.Size
	if wanted > maxDescription {
		wanted = sniffSize
	}
	rest := &tail{r: content}
	start, err := io.ReadAll(io.LimitReader(rest, wanted))
	if err != nil {
		return fmt.Errorf("not a whole tar archive: %w", err)
	}
	var d description
	if header.Size <= maxDescription && json.Unmarshal(start, &d) == nil && len(d.Architecture) <= maxArchitecture {
		d.digest = store.BlobOf(start).Digest
		s.described[header.Name] = d
	}
	if s.collector != nil {
		s.collector.visit(header.Name, io.MultiReader(bytes.NewReader(start), rest))
	}
	size, err := unpackedSize(max(header.Size, 0), start, rest)
	if err != nil {
		return fmt.Errorf("not a whole tar archive: %w", err)
	}
	s.size += size
	return nil
}

func (s *imageScan) finish() error {
	switch {
	case !s.present["manifest.json"]:
		return errors.New("no manifest.json in it, without which RKE2 finds no image")
	case s.present["oci-layout"] && len(s.described["index.json"].Manifests) == 0:
		return errors.New("it has an oci-layout but no images in index.json, so containerd would import nothing")
	}
	for i, image := range s.images {
		config := s.described[path.Clean(image.Config)]
		s.images[i].Architecture, s.images[i].ID = config.Architecture, config.digest
		for _, part := range append(image.Layers, image.Config, "manifest.json") {
			if !s.present[path.Clean(part)] {
				return fmt.Errorf("the image %v lacks its blob %.100q", image.RepoTags, part)
			}
			if !s.stored[part] {
				s.images[i].Misspelt = part
			}
		}
	}
	return nil
}
