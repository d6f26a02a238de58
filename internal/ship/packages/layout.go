package packages

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// layout is the directory of an OCI layout for syft to read. Nothing in it is synced, since it does not outlive the run.
// Files that are no image are shown to syft as one too, so that none of them is ever created under its own name.
type layout string

func (l layout) add(d oci.Descriptor, content io.Reader) error {
	if err := d.Check(); err != nil {
		return err
	}
	file, err := os.Create(oci.BlobPath(string(l), d.Digest))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

// point makes a manifest the layout's only image.
func (l layout) point(manifest oci.Content) error {
	index, err := json.Marshal(oci.Index{SchemaVersion: 2, Manifests: []oci.Descriptor{manifest.Descriptor}})
	return cmp.Or(err,
		l.add(manifest.Descriptor, bytes.NewReader(manifest.Data)),
		os.WriteFile(filepath.Join(string(l), oci.IndexFile), index, 0o600),
		os.WriteFile(filepath.Join(string(l), oci.MarkerFile), []byte(oci.Marker), 0o600))
}

// addFiles adds an image whose one layer is what fill writes, and returns its manifest.
func (l layout) addFiles(arch rke2.Arch, fill func(*tar.Writer) error) (oci.Content, error) {
	file, err := os.Create(filepath.Join(string(l), "layer"))
	if err != nil {
		return oci.Content{}, err
	}
	defer file.Close()
	var hasher store.Hasher
	buffered := bufio.NewWriter(io.MultiWriter(file, &hasher))
	files := tar.NewWriter(buffered)
	if err := cmp.Or(fill(files), files.Close(), buffered.Flush()); err != nil {
		return oci.Content{}, err
	}
	layer := oci.Descriptor{MediaType: v1.MediaTypeImageLayer, Digest: hasher.Blob().Digest, Size: hasher.Blob().Size}
	described := struct {
		oci.Platform
		archive.ImageConfig
	}{Platform: oci.Platform{OS: "linux", Architecture: string(arch)}}
	described.RootFS.DiffIDs = []store.Digest{layer.Digest}
	data, err := json.Marshal(described)
	config := oci.NewContent(v1.MediaTypeImageConfig, data)
	if err := cmp.Or(err, l.add(config.Descriptor, bytes.NewReader(data)), os.Rename(file.Name(), oci.BlobPath(string(l), layer.Digest))); err != nil {
		return oci.Content{}, err
	}
	data, err = json.Marshal(oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Config: config.Descriptor, Layers: []oci.Descriptor{layer}})
	return oci.NewContent(oci.MediaTypeManifest, data), err
}

// addFile writes a regular file. path is absolute.
func addFile(files *tar.Writer, path string, mode, size int64, content io.Reader) error {
	if err := files.WriteHeader(&tar.Header{Name: "." + path, Mode: mode, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(files, content)
	return err
}
