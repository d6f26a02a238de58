package archive

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// LZ4Suffix ends the name of the one kind of image archive that RKE2 imports and this package cannot read.
const LZ4Suffix = ".tar.lz4"

// HasImagesSuffix reports whether RKE2 imports a file of this name, if it lies in its directory of images.
func HasImagesSuffix(name string) bool {
	suffixes := []string{".tar", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".tar.bz2", ".tbz", LZ4Suffix}
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// ImageNames lists every name that an archive gives to an image, as `docker save` does or as an OCI layout does.
func ImageNames(r io.Reader, name string) (names []string, _ error) {
	err := WalkFile(r, name, Images, func(header *tar.Header, content io.Reader) error {
		var saved []Image
		var index struct {
			Manifests []struct{ Annotations map[string]string }
		}
		var err error
		switch decoder := json.NewDecoder(content); {
		case header.Name != "manifest.json" && header.Name != "index.json":
		case header.Size > maxImageManifest:
			err = fmt.Errorf("it is larger than the limit of %s", bytesize.Size(maxImageManifest))
		case header.Name == "index.json":
			err = decoder.Decode(&index)
		default:
			err = decoder.Decode(&saved)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
		for _, image := range saved {
			names = append(names, image.RepoTags...)
		}
		for _, entry := range index.Manifests {
			// Docker writes only the tag to the second of these, and that is no name.
			for _, key := range []string{"io.containerd.image.name", "org.opencontainers.image.ref.name"} {
				if strings.ContainsAny(entry.Annotations[key], "/:") {
					names = append(names, entry.Annotations[key])
				}
			}
		}
		return nil
	})
	return names, err
}
