package generation

import (
	"bytes"
	"io"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/pkg/layout"
)

// content opens the node's own copy of a generation's file.
func (r *run) content(f file) (io.ReadCloser, error) {
	if data, ok := r.texts[f.pooled()]; ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	switch {
	case f.Type == layout.File && f.Size == 0:
		return io.NopCloser(bytes.NewReader(nil)), nil
	case f.Type == layout.Symlink:
		// A disk's archives are symlinks into its root.
		return r.disk.Open(f.Path)
	}
	return r.disk.Open(r.locate(f))
}

// text returns the content of a manifest or a file of settings. In a dry run, it has no other file that the pool lacks.
func (r *run) text(f file) ([]byte, error) {
	content, err := r.content(f)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, kube.MaxSize+1))
}

// glance reads a file that a dry run does not pool, and remembers as much of it as the plan depends on.
func (r *run) glance(f file, content io.Reader) (err error) {
	switch {
	case inImages(f.Path):
		// An archive that cannot be read has no images for RKE2 either.
		r.listed[f.pooled()], _ = imagestore.List(content, f.Path)
	case rootdir.Beneath(f.Path, layout.ManifestsDir), rootdir.Beneath(f.Path, "/etc") && f.Size <= kube.MaxSize:
		r.texts[f.pooled()], err = io.ReadAll(content)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	return err
}
