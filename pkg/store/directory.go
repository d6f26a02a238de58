package store

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// layoutFiles identify an OCI layout, which keeps its blobs at the same paths as a store.
var layoutFiles = []string{"oci-layout", "index.json"}

// placeholders are what a filesystem or another tool leaves in a directory that is otherwise empty.
var placeholders = []string{"lost+found", ".DS_Store", ".gitignore", ".gitkeep", ".keep", "CACHEDIR.TAG"}

// checkDirectory refuses a directory that is neither a store nor empty, since Prune and Check would delete from it.
// entries lists the directory, and marked says that it has a valid format note.
func (s *Store) checkDirectory(entries []fs.DirEntry, marked bool) error {
	for _, name := range layoutFiles {
		// The path is not cleaned, so that if blobs is a symlink into a layout, ".." leads to that layout.
		if exists(s.path(blobDir) + "/../../" + name) {
			return failure.Input.Errorf("%s holds a bundle or another OCI layout, not a cache; give --cache-dir a new or empty directory", s.dir)
		}
	}
	if marked || s.has(blobDir) && s.has(recordDir) && s.has(guardFile) {
		return nil
	}
	for _, entry := range entries {
		if !s.isOwn(entry.Name()) {
			return failure.Input.Errorf("%s is not a cache, since it holds %s; give --cache-dir a new or empty directory, such as %s", s.dir, entry.Name(), s.path("bundler-cache"))
		}
	}
	return nil
}

// isOwn reports whether name may belong to a store, in a directory whose format note is missing or damaged.
func (s *Store) isOwn(name string) bool {
	switch name {
	case path.Dir(blobDir):
		within, err := os.ReadDir(s.path(name))
		return err == nil && (len(within) == 0 || len(within) == 1 && s.has(blobDir))
	case formatFile:
		info, err := os.Lstat(s.path(name))
		return s.has(blobDir) && (s.has(recordDir) || s.has(guardFile) || err == nil && info.Size() == 0)
	case guardFile, recordDir, tagDir, partialDir, leaseDir:
		return s.has(blobDir)
	}
	return strings.HasPrefix(name, tempPrefix) || slices.Contains(placeholders, name)
}

func (s *Store) has(name string) bool { return exists(s.path(name)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
