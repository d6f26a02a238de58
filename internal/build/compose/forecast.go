package compose

import (
	"math"
	"os"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// maxCounted is the size up to which a local file is hashed just to count it. There cannot be very many larger ones.
const maxCounted = 1 << 20

// CheckLayers fails if a bundle is sure to have too many layers, going by a lock that may be incomplete. It downloads
// nothing. It misses the few small files that Parts generates, so writing the bundle checks again.
func CheckLayers(prof *profile.Profile, locked *lock.Lock) error {
	for _, arch := range prof.Arch {
		var tally bundle.Tally
		image.Count(&tally, locked.PinnedImages(), arch)
		for _, blob := range downloadedLayers(locked.Platforms[arch]) {
			tally.AddLayer(blob)
		}
		for _, blob := range locked.Evidence() {
			tally.AddLayer(blob)
		}
		if hasRoom(tally, arch, len(prof.Files)) {
			continue
		}
		for _, file := range prof.Files {
			if blob, ok := foreseen(prof, locked.RKE2.Version, arch, file); ok {
				tally.AddLayer(blob)
			}
		}
		if err := tally.Check(arch); err != nil {
			return err
		}
	}
	return nil
}

// hasRoom reports whether so many more layers would fit, whatever they hold. If they would, no file needs to be read.
func hasRoom(tally bundle.Tally, arch rke2.Arch, layers int) bool {
	for range layers {
		tally.AddGenerated(math.MaxInt64)
	}
	return tally.Check(arch) == nil
}

func downloadedLayers(pinned lock.Platform) (layers []store.Blob) {
	for _, delivered := range pinned.Delivered {
		layers = append(layers, delivered.Blob)
	}
	for _, archive := range pinned.ImageArchives {
		layers = append(layers, archive.Blob())
	}
	for _, plugins := range pinned.CNIPlugins {
		layers = append(layers, plugins.Blob())
	}
	if pinned.Tarball != nil {
		layers = append(layers, pinned.Tarball.Blob())
	}
	if pinned.RPM != nil {
		for _, pkg := range pinned.RPM.Packages {
			layers = append(layers, pkg.Blob())
		}
		layers = append(layers, pinned.RPM.Delivered...)
	}
	return layers
}

// foreseen returns a file's content if that is cheap to find. The size of a download is not known, and is left 0.
func foreseen(prof *profile.Profile, version rke2.Version, arch rke2.Arch, file profile.File) (store.Blob, bool) {
	switch {
	case file.Template:
		text, err := Render(prof, version, arch, file)
		return store.BlobOf(text), err == nil
	case file.From != nil:
		if info, err := os.Stat(file.From.Host); err != nil || !info.Mode().IsRegular() {
			return store.Blob{}, false
		}
		data, err := bytesize.ReadFile(file.From.Host, maxCounted)
		return store.BlobOf(data), err == nil
	case file.URL != "":
		_, member := file.Download(arch)
		return store.Blob{Digest: file.Digest[arch]}, member == ""
	}
	return store.BlobOf([]byte(file.Content)), true
}
