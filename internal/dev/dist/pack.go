package main

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
)

// modTime is not 1970, which GNU tar warns of.
var modTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// pack writes files, beneath the directory top, as a gzipped tar at name, and returns its SHA-256.
func pack(name, top string, files tree) ([]byte, error) {
	out, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithPermissions(0o644))
	if err != nil {
		return nil, err
	}
	defer func() { _ = out.Cleanup() }()
	sum := sha256.New()
	zipped := gzip.NewWriter(io.MultiWriter(out, sum))
	if err := errors.Join(writeTar(zipped, top, files), zipped.Close()); err != nil {
		return nil, err
	}
	return sum.Sum(nil), out.CloseAtomicallyReplace()
}

func writeTar(w io.Writer, top string, files tree) error {
	headers := map[string]*tar.Header{}
	for name, f := range files {
		header := &tar.Header{Name: path.Join(top, name), Mode: 0o644, Size: int64(len(f.data)), ModTime: modTime}
		if f.executable {
			header.Mode = 0o755
		}
		headers[name] = header
		for dir := name; dir != "."; {
			dir = path.Dir(dir)
			headers[dir] = &tar.Header{Name: path.Join(top, dir) + "/", Typeflag: tar.TypeDir, Mode: 0o755, ModTime: modTime}
		}
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := archive.WriteHeader(headers[name]); err != nil {
			return err
		}
		if _, err := archive.Write(files[name].data); err != nil {
			return err
		}
	}
	return archive.Close()
}
