package store

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// layoutFiles mark an OCI layout, which keeps its blobs where a store does.
var layoutFiles = []string{"oci-layout", "index.json"}

// placeholders are what a filesystem or another tool leaves in a folder that is otherwise empty.
var placeholders = []string{"lost+found", ".DS_Store", ".gitignore", ".gitkeep", ".keep", "CACHEDIR.TAG"}

// checkFolder refuses a folder that is neither a store nor empty, since Prune and Check would
// delete from it. entries are its own, and marked says that its format note is sound.
func (s *Store) checkFolder(entries []fs.DirEntry, marked bool) error {
	for _, name := range layoutFiles {
		// This path is not cleaned, and so also finds the layout that a linked blobs folder is part of.
		if exists(s.path(blobDir) + "/../../" + name) {
			return failure.Input.Errorf("%s holds a bundle or another OCI layout, not a cache; give --cache-dir a new or empty folder", s.dir)
		}
	}
	if marked || s.has(blobDir) && s.has(recordDir) && s.has(guardFile) {
		return nil
	}
	for _, entry := range entries {
		if !s.isOwn(entry.Name()) {
			return failure.Input.Errorf("%s is not a cache, since it holds %s; give --cache-dir a new or empty folder, such as %s", s.dir, entry.Name(), s.path("bundler-cache"))
		}
	}
	return nil
}

// isOwn judges one name in a folder whose format note is missing or damaged.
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
