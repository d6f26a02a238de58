package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/json"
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

// ImageFiles returns, by name, the small files in one folder of the first image
// of an archive that matches. It reads no further than that image's last layer,
// and takes nothing from a layer that is not a tar, plain or gzipped.
func ImageFiles(r *io.SectionReader, name string, matches func(Image) bool, dir string) (map[string][]byte, error) {
	var images []Image
	err := WalkFile(io.NewSectionReader(r, 0, r.Size()), name, Images, func(header *tar.Header, content io.Reader) error {
		if header.Name != "manifest.json" {
			return nil
		}
		if err := json.NewDecoder(io.LimitReader(content, maxImageManifest)).Decode(&images); err != nil {
			return err
		}
		return fs.SkipAll
	})
	files := map[string][]byte{}
	i := slices.IndexFunc(images, matches)
	if err != nil || i < 0 {
		return files, err
	}

	layers := slices.Compact(slices.Sorted(slices.Values(images[i].Layers)))
	byLayer := map[string]map[string][]byte{}
	err = WalkFile(io.NewSectionReader(r, 0, r.Size()), name, Images, func(header *tar.Header, content io.Reader) error {
		if slices.Contains(layers, header.Name) {
			byLayer[header.Name] = layerFiles(content, dir)
		}
		if len(byLayer) == len(layers) {
			return fs.SkipAll
		}
		return nil
	})
	for _, layer := range images[i].Layers {
		maps.Copy(files, byLayer[layer])
	}
	return files, err
}

func layerFiles(layer io.Reader, dir string) map[string][]byte {
	buffered, name := bufio.NewReader(layer), ".tar"
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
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
