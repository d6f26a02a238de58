package userfile

import (
	"errors"
	"io/fs"
	"os"
	"slices"
)

// IsFile reports whether path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsDir reports whether path leads to a directory.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Exists reports whether anything is at path. A path that cannot be examined counts, so that nothing is written over it.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// OnlyFiles returns those of paths that lead to regular files.
func OnlyFiles(paths ...string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !IsFile(path) })
}
