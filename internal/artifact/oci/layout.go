package oci

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Layout is an OCI image layout in a directory. Only Attach writes to it.
type Layout struct {
	*View
	dir string
}

// OpenLayout checks that dir is an OCI layout. If dir or its oci-layout file is
// absent, the error matches fs.ErrNotExist.
func OpenLayout(dir string) (*Layout, error) {
	view, err := NewView(dirMedium(dir))
	if err != nil {
		return nil, err
	}
	return &Layout{view, dir}, nil
}

// LayoutFiles returns the files and the directory that make up a layout in dir.
func LayoutFiles(dir string) []string {
	return []string{filepath.Join(dir, MarkerFile), filepath.Join(dir, IndexFile), filepath.Join(dir, blobsDir)}
}

// BlobPath returns where the layout in dir keeps d.
func BlobPath(dir string, d store.Digest) string { return filepath.Join(dir, BlobName(d)) }

type dirMedium string

func (f dirMedium) view() *View { return &View{f} }

func (f dirMedium) Name(name string) string {
	if name == "" {
		return string(f)
	}
	return filepath.Join(string(f), name)
}

func (dirMedium) Explain(damage error) error { return damage }

// Open refuses links, pipes and devices, which could hang the reader or have effects when opened.
func (f dirMedium) Open(name string) (Section, int64, error) {
	path := f.Name(name)
	info, err := os.Lstat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, failure.Verification.Errorf("%s is not a regular file", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	return file, info.Size(), nil
}
