package imagestore

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/rancher/wharfie/pkg/extract"
	"github.com/rancher/wharfie/pkg/tarfile"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/release"
)

// StageRuntime unpacks the programs of the release's runtime image, unless it has before, and links bin to them.
func StageRuntime(dataDir string, r release.Release) error {
	image := "rancher/rke2-runtime:" + r.ImageTag()
	dir := filepath.Join(dataDir, "data", fmt.Sprintf("%s-%.6x", r.ImageTag(), sha256.Sum256([]byte(image))), "bin")
	if _, err := os.Stat(dir); err != nil {
		if err := unpack(filepath.Join(dataDir, "agent/images"), image, dir); err != nil {
			return fmt.Errorf("unpacking %s: %w", image, err)
		}
	}
	link := filepath.Join(dataDir, "bin")
	return errors.Join(os.RemoveAll(link), os.Symlink(dir, link))
}

func unpack(archives, image, dir string) error {
	reference, err := name.ParseReference(image)
	if err != nil {
		return err
	}
	found, err := tarfile.FindImage(archives, reference)
	if err != nil {
		return err
	}
	if err := extract.ExtractDirs(found, map[string]string{"/bin": dir + ".new"}); err != nil {
		return err
	}
	return os.Rename(dir+".new", dir)
}
