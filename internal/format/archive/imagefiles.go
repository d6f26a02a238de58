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

// smallFiles suits a folder of manifests within an image.
const (
	maxSmallFile  = 8 << 20
	maxSmallFiles = 64 << 20
)

// ImageFiles returns, by name, the small files in one folder of an image that ScanImages found
// in the archive. It reads no further than that image's last layer, and takes nothing from a
// layer that is not a tar, plain or gzipped.
func ImageFiles(r io.Reader, name string, image Image, dir string) (map[string][]byte, error) {
	layers := slices.Compact(slices.Sorted(slices.Values(image.Layers)))
	byLayer := map[string]map[string][]byte{}
	err := WalkFile(r, name, Images, func(header *tar.Header, content io.Reader) error {
		if slices.Contains(layers, header.Name) {
			byLayer[header.Name] = layerFiles(content, dir)
		}
		if len(byLayer) == len(layers) {
			return fs.SkipAll
		}
		return nil
	})
	files := map[string][]byte{}
	for _, layer := range image.Layers {
		maps.Copy(files, byLayer[layer])
	}
	return files, err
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
