package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	chartRepo   = "https://charts.example.com"
	tarballName = "rke2.linux-amd64.tar.gz"
)

func archiveName(set rke2.ImageSet) string {
	return "rke2-images-" + string(set) + ".linux-amd64.tar.zst"
}

// download is a piece of the payload.
type download struct {
	store.Blob
	// path is where the server has it.
	path string
}

// link publishes a packed file at a path of the server.
func (s *server) link(p packed, path string) error {
	name := s.site.Path("https:/" + path)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if err := os.Link(p.file, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (w *workload) count(tars ...tarFile) {
	for _, t := range tars {
		w.tars[t.id()] = t.size()
	}
}

func (w *workload) publishRelease(ctx context.Context, p packer, s shelf, r release) (err error) {
	archives, tarball := r.archives(s), r.tarball(s)
	if *s.err != nil {
		return *s.err
	}
	w.count(tarball)
	if w.assets[tarballName], err = p.tar(ctx, gnuGzip, tarball); err != nil {
		return err
	}
	lists := map[string]string{}
	for set, archive := range archives {
		name := archiveName(set)
		if w.assets[name], err = p.archive(ctx, archive); err != nil {
			return err
		}
		for _, img := range archive.Images {
			w.count(img.Layers...)
			lists[strings.TrimSuffix(name, ".tar.zst")+".txt"] += img.Ref + "\n"
		}
	}
	return w.publishAssets("/github.com/rancher/rke2/releases/download/"+r.tag()+"/", lists)
}

// publishAssets puts the assets, the lists of images and the checksums of both into a directory of the server.
func (w *workload) publishAssets(dir string, lists map[string]string) (err error) {
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(w.assets)) {
		asset := w.assets[name]
		err = errors.Join(err, w.link(asset, dir+name))
		w.downloads = append(w.downloads, download{asset.Blob, dir + name})
		sums = fmt.Appendf(sums, "%s  %s\n", asset.Digest.Hex(), name)
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		list := []byte(lists[name])
		err = errors.Join(err, w.site.File("https:/"+dir+name, list))
		sums = fmt.Appendf(sums, "%s  %s\n", store.BlobOf(list).Digest.Hex(), name)
	}
	return errors.Join(err, w.site.File("https:/"+dir+"sha256sum-amd64.txt", sums))
}

func (w *workload) publishImage(ctx context.Context, p packer, img image) error {
	w.count(img.Layers...)
	repository, _, _ := strings.Cut(img.Ref, ":")
	offer := func(kind string, blob store.Blob) {
		w.downloads = append(w.downloads, download{blob, "/v2/" + repository + "/" + kind + "/" + string(blob.Digest)})
	}
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: string(types.OCIManifestSchema1)}
	var plain []store.Digest
	for _, t := range img.Layers {
		layer, err := p.tar(ctx, goGzip, t)
		if err == nil {
			err = w.link(layer, layersAt+string(layer.Digest))
		}
		if err != nil {
			return err
		}
		offer("blobs", layer.Blob)
		w.layers, plain = append(w.layers, layer), append(plain, layer.Plain.Digest)
		manifest.Layers = append(manifest.Layers, oci.Descriptor{MediaType: string(types.OCILayer), Digest: layer.Digest, Size: layer.Size})
	}
	data, err := img.config(plain)
	if err != nil {
		return err
	}
	config := oci.NewContent(string(types.OCIConfigJSON), data)
	manifest.Config = config.Descriptor
	if data, err = json.Marshal(manifest); err != nil {
		return err
	}
	top := oci.NewContent(manifest.MediaType, data)
	w.registry.Put(img.Ref, config, top)
	offer("blobs", config.Blob())
	offer("manifests", top.Blob())
	return nil
}

// publishChart returns the add-on's line for a profile.
func (w *workload) publishChart(number int, image string) (string, error) {
	name := fmt.Sprint("app", number)
	if err := w.site.Chart(chartRepo, upstream.AppChart(name, "1.0.0", image)); err != nil {
		return "", err
	}
	address := chartRepo + "/charts/" + name + "-1.0.0.tgz"
	data, err := os.ReadFile(w.site.Path(address))
	w.downloads = append(w.downloads, download{store.BlobOf(data), strings.TrimPrefix(address, "https:/")})
	return fmt.Sprintf("  - {name: %s, chart: %[1]s, version: 1.0.0, namespace: apps, repo: %q}", name, chartRepo), err
}
