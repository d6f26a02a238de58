// Package bundlepatch makes a bundle's content from a patch, and checks it against what the bundle signs.
//
// A patch replaces a layer in one of three ways. It makes the layer byte for byte; or it makes the members of an
// archive of programs, whose digests are in the bundle's config; or it makes the listing, the configs and the unpacked
// layers of one of RKE2's image archives, which are then packed anew.
package bundlepatch

import (
	"path"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// keyDigits is how many hexadecimal digits of each digest go into a Key.
const keyDigits = 32

// Key names the recipe for a blob within a layer. Two layers that hold the same blob have a recipe each, since the
// nodes that need them may hold different old content. The recipe for a whole layer has the layer's digest.
func Key(layer, blob store.Digest) store.Digest {
	return store.Digest(keyPrefix(layer) + digits(blob))
}

func keyPrefix(layer store.Digest) string { return "sha256:" + digits(layer) }

func digits(d store.Digest) string { return d.Hex()[:min(len(d.Hex()), keyDigits)] }

// IsImageArchive reports whether an entry is one of RKE2's own image archives. A node may hold another archive in its
// place, so a patch can rely on its images and never on its bytes.
func IsImageArchive(entry bundle.Entry) bool {
	return path.Dir(entry.Path) == layout.ImagesDir && strings.HasPrefix(path.Base(entry.Path), "rke2-images") &&
		entry.Size > 0 && entry.Archive == "" && len(entry.Parts)+len(entry.Tar) == 0
}

// CanRepack reports whether an archive that package repack wrote can take the entry's place. RKE2 tells the compression
// from the name.
func CanRepack(entry bundle.Entry) bool {
	return IsImageArchive(entry) && strings.HasSuffix(entry.Path, ".tar.zst")
}

// Pieces returns the pieces of an entry that a node can find again by their digests, each as an entry with the same
// path. Those are the members of an archive that the node assembles, or else the file itself.
func Pieces(entry bundle.Entry) (pieces []bundle.Entry) {
	if entry.Type != layout.File || entry.Size == 0 {
		return nil
	}
	if len(entry.Tar) == 0 {
		return []bundle.Entry{entry}
	}
	for _, member := range entry.Tar {
		if member.Size > 0 {
			pieces = append(pieces, bundle.Entry{Entry: layout.NewFile(entry.Path, entry.Mode, store.Blob{Digest: member.Digest, Size: member.Size})})
		}
	}
	return pieces
}
