// Package userfile writes safely to paths that the user names: it decides what may be replaced, preserves permissions,
// and replaces several files together.
package userfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// Resolve follows every symbolic link in path, which need not exist. Unlike filepath.Clean, it reads "link/.." as the
// kernel does, so that a check and a later write refer to the same file.
func Resolve(path string) (string, error) { return resolve(path, maxLinks) }

func resolve(path string, links int) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	parent, err := resolve(cmp.Or(dir, "."), links)
	if err != nil {
		return "", err
	}
	resolved = filepath.Join(parent, name)
	target, notLink := os.Readlink(resolved)
	switch {
	case notLink != nil:
		return resolved, nil //nolint:nilerr // What is no link is simply missing, and will be created here.
	case links == 0:
		return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
	case !filepath.IsAbs(target):
		target = parent + "/" + target
	}
	return resolve(target, links-1)
}

// Same reports whether two paths name the same existing file or directory, through symbolic or hard links.
func Same(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// Overlap reports whether two paths are the same, or one is inside the other, once links are resolved.
func Overlap(a, b string) bool { return within(a, b) || within(b, a) }

func within(path, outer string) bool {
	path, err := absolute(path)
	if err != nil {
		return false
	}
	outer, err = absolute(outer)
	if err != nil {
		return false
	}
	for path != outer && !Same(path, outer) {
		if path == filepath.Dir(path) {
			return false
		}
		path = filepath.Dir(path)
	}
	return true
}

func absolute(path string) (string, error) {
	path, err := Resolve(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	// filepath.Abs would start from $PWD, which may have links in it.
	current, err := syscall.Getwd()
	return filepath.Join(current, path), err
}

// Sync calls fsync on a file or directory. A filesystem that does not support it is not an error.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	err = file.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
