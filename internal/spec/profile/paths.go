package profile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// path is locate for a file or directory that must exist. If it does not, the FileInfo is nil.
func (l *loader) path(v value) (Path, fs.FileInfo) {
	if !required(v, "give a path") {
		return Path{}, nil
	}
	found := l.locate(v, v.Text())
	host := found.Host
	info, err := os.Stat(host)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(host, `\`):
		v.Errorf("there is no %s; write paths with /", host)
	case errors.Is(err, fs.ErrNotExist):
		v.Errorf("there is no %s; a path is relative to the file that names it", host)
	case err != nil:
		v.Errorf("%v", err)
	}
	return found, info
}

// locate resolves a path relative to the profile file that contains v. The path need not exist.
func (l *loader) locate(v value, written string) Path {
	host := filepath.Clean(written)
	if !filepath.IsAbs(host) {
		host = filepath.Join(filepath.Dir(v.At().File), host)
	}
	name, err := filepath.Rel(l.top, host)
	if err != nil || filepath.IsAbs(written) {
		name = filepath.Base(host)
	}
	l.reads = append(l.reads, host)
	return Path{Host: host, Name: filepath.ToSlash(name)}
}

// file is path for what must be a regular file. It returns nil if v is absent.
func (l *loader) file(v value) *Path {
	if !v.IsSet() {
		return nil
	}
	path, info := l.path(v)
	if info != nil && !info.Mode().IsRegular() {
		v.Errorf("%s is not a regular file", path.Host)
	}
	return &path
}
