package archive

import (
	"archive/tar"
	"bufio"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
)

// These limits on one file, and on all of a layer's, are ample for a directory of manifests.
const (
	maxSmallFile  = 8 << 20
	maxSmallFiles = 64 << 20
)

// Directory names a directory in the first image of an archive for which In reports true. In may go by names only.
type Directory struct {
	In   func(Image) bool
	Path string
}

// collector gathers the small files in one directory of an image, as the image's layers pass.
type collector struct {
	image   Image
	dir     string
	byLayer map[string]map[string][]byte
	pending map[string]bool
}

func newCollector(image Image, dir string) *collector {
	c := &collector{image: image, dir: dir, byLayer: map[string]map[string][]byte{}, pending: map[string]bool{}}
	for _, layer := range image.Layers {
		c.pending[layer] = true
	}
	return c
}

// collector returns nil if the directory is in none of the images.
func (d Directory) collector(images []Image) *collector {
	if d.In == nil {
		return nil
	}
	if i := slices.IndexFunc(images, d.In); i >= 0 {
		return newCollector(images[i], d.Path)
	}
	return nil
}

func (c *collector) visit(member string, content io.Reader) {
	if c.pending[member] {
		c.byLayer[member] = layerFiles(content, c.dir)
		delete(c.pending, member)
	}
}

func (c *collector) files() map[string][]byte {
	files := map[string][]byte{}
	for _, layer := range c.image.Layers {
		maps.Copy(files, c.byLayer[layer])
	}
	return files
}

// ImageFiles returns the small files in one directory of an image that ScanImages found, by base name. It stops after
// the image's last layer, and skips any layer that is not a plain or gzipped tar.
func ImageFiles(r io.Reader, name string, image Image, dir string) (map[string][]byte, error) {
	c := newCollector(image, dir)
	err := WalkFile(r, name, Images, func(header *tar.Header, content io.Reader) error {
		c.visit(header.Name, content)
		if len(c.pending) == 0 {
			return fs.SkipAll
		}
		return nil
	})
	return c.files(), err
}

func layerFiles(layer io.Reader, dir string) map[string][]byte {
	buffered, name := bufio.NewReader(layer), ".tar"
	if magic, _ := buffered.Peek(2); Suffix(magic) == ".gz" {
		name = ".tar.gz"
	}
	files, total := map[string][]byte{}, int64(0)
	_ = WalkFile(buffered, name, Images, func(header *tar.Header, content io.Reader) (err error) {
		if path.Dir(header.Name) == dir && header.Typeflag == tar.TypeReg && header.Size <= min(maxSmallFile, maxSmallFiles-total) {
			total += header.Size
			files[path.Base(header.Name)], err = io.ReadAll(content)
		}
		return err
	})
	return files
}
