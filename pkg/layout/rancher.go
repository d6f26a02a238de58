package layout

import (
	"path"
	"strings"

	"github.com/bundler/bundler/pkg/store"
)

// RKE2's directories under /var/lib/rancher.
const (
	DataDir      = "/var/lib/rancher/rke2"
	ImagesDir    = DataDir + "/agent/images"
	ManifestsDir = DataDir + "/server/manifests"
)

// ImageFolders returns ImagesDir and its parent. They are real directories because RKE2 does not follow a symlink to a
// directory when it looks for its runtime image.
func ImageFolders() []Entry {
	return []Entry{
		{Path: path.Dir(ImagesDir), Type: Dir, Mode: 0o750},
		{Path: ImagesDir, Type: Dir, Mode: 0o750},
	}
}

// ImageArchive returns the entry for an archive that RKE2 imports at start. The digest goes into the name, because
// RKE2's import cache compares only name, size and time, and upstream's names are the same in every release.
func ImageArchive(name string, content store.Blob) Entry {
	suffix := path.Ext(name)
	if strings.HasSuffix(name, ".tar"+suffix) {
		suffix = ".tar" + suffix
	}
	return NewFile(ImagesDir+"/"+strings.TrimSuffix(name, suffix)+"."+content.Digest.Short()+suffix, 0o644, content)
}

// ImageCache returns the empty file that asks RKE2 to import each archive once, not at every start.
func ImageCache() Entry { return NewFile(ImagesDir+"/.cache.json", 0o644, empty) }
