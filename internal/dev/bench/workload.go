package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	mib       = 1 << 20
	release   = "v1.35.7+rke2r1"
	chartRepo = "https://charts.example.com"
	charts    = 3
)

// shape gives the sizes of a workload, in bytes that do not compress.
type shape struct {
	core, canal, tarball int64
	// Each image has one of two shared layers, and two of its own.
	images int
	layer  int64
}

// standard is a server's RKE2 and three add-ons: 1,285 MiB at a scale of 1.
func standard(scale float64) shape {
	size := func(mebibytes float64) int64 { return int64(mebibytes * mib * scale) }
	return shape{core: size(800), canal: size(55), tarball: size(30), images: 10, layer: size(400.0 / 22)}
}

// workload is a profile, a server that has what it needs, and the same content listed for other programs.
type workload struct {
	*server
	dir     string
	payload int64
}

// Files in a workload's directory.
const (
	profileFile = "bench.yaml"
	lockFile    = "bench.lock"
	blobList    = "blobs.txt" // all of the payload, largest first
	fileList    = "files.txt" // the part that is not in a registry
	imageList   = "images.txt"
)

// download is a piece of the payload.
type download struct {
	store.Blob
	url string
}

func newWorkload(dir string, s shape) (*workload, error) {
	w := &workload{server: startServer(filepath.Join(dir, "upstream")), dir: dir}
	if err := w.publish(s); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *workload) Close() error {
	w.stop()
	return os.RemoveAll(w.dir)
}

func (w *workload) publish(s shape) error {
	files, err := w.publishFiles(s)
	if err != nil {
		return err
	}
	layers, refs := w.publishImages(s)
	all := slices.Concat(files, layers)
	for _, d := range all {
		w.payload += d.Size
	}
	slices.SortStableFunc(all, func(a, b download) int { return cmp.Compare(b.Size, a.Size) })
	return errors.Join(w.write(profileFile, profileOf(s)), w.write(blobList, listOf(all)), w.write(fileList, listOf(files)), w.write(imageList, refs))
}

func (w *workload) publishFiles(s shape) ([]download, error) {
	program := make([]byte, s.tarball)
	_, _ = rand.NewChaCha8([32]byte{}).Read(program)
	payloads := map[rke2.ImageSet]int64{rke2.Core: s.core, "canal": s.canal}
	if err := w.site.Release(upstream.Release{Tag: release, Sets: []rke2.ImageSet{rke2.Core, "canal"}, Payloads: payloads, Program: program, Window: rke2.MaxWindow}); err != nil {
		return nil, err
	}
	assets := "https://github.com/rancher/rke2/releases/download/" + release + "/"
	addresses := []string{assets + "rke2-images-core.linux-amd64.tar.zst", assets + "rke2-images-canal.linux-amd64.tar.zst", assets + "rke2.linux-amd64.tar.gz"}
	for i := range charts {
		name := fmt.Sprint("app", i)
		if err := w.site.Chart(chartRepo, upstream.AppChart(name, "1.0.0", imageName(i))); err != nil {
			return nil, err
		}
		addresses = append(addresses, chartRepo+"/charts/"+name+"-1.0.0.tgz")
	}
	var files []download
	for _, address := range addresses {
		blob, err := hashFile(w.site.Path(address))
		if err != nil {
			return nil, err
		}
		files = append(files, download{blob, w.url + strings.TrimPrefix(address, "https:/")})
	}
	return files, nil
}

// publishImages returns each piece of the images once, and their references on the server.
func (w *workload) publishImages(s shape) (pieces []download, refs []string) {
	seen := map[store.Digest]bool{}
	for i := range s.images {
		spec := images.Spec{Single: true, LayerSize: int(s.layer), Layers: []string{fmt.Sprint("base", i%2), fmt.Sprint("libraries", i), fmt.Sprint("program", i)}}
		parts := spec.Parts(imageName(i))
		w.registry.Put(imageName(i), parts...)
		repository, _, _ := strings.Cut(imageName(i), ":")
		for _, part := range parts {
			kind := "/blobs/"
			if part.IsManifest() {
				kind = "/manifests/"
			}
			if !seen[part.Digest] {
				seen[part.Digest] = true
				pieces = append(pieces, download{part.Blob(), w.url + "/v2/" + repository + kind + string(part.Digest)})
			}
		}
		refs = append(refs, strings.TrimPrefix(w.url, "http://")+"/"+imageName(i))
	}
	return pieces, refs
}

func imageName(i int) string { return fmt.Sprintf("registry.example.com/app%d:v1", i) }

func profileOf(s shape) []string {
	lines := []string{"apiVersion: bundler/v1", "name: bench", "rke2: {version: " + release + "}", "addons:"}
	for i := range charts {
		lines = append(lines, fmt.Sprintf("  - {name: app%d, chart: app%[1]d, version: 1.0.0, namespace: apps, repo: %q}", i, chartRepo))
	}
	lines = append(lines, "images:", "  include:")
	for i := charts; i < s.images; i++ {
		lines = append(lines, "    - "+imageName(i))
	}
	return lines
}

func listOf(downloads []download) (lines []string) {
	for _, d := range downloads {
		lines = append(lines, d.Digest.Hex()+"  "+d.url)
	}
	return lines
}

func (w *workload) write(name string, lines []string) error {
	return os.WriteFile(filepath.Join(w.dir, name), []byte(strings.Join(lines, "\n")+"\n"), 0o644)
}

func hashFile(name string) (store.Blob, error) {
	file, err := os.Open(name)
	if err != nil {
		return store.Blob{}, err
	}
	defer file.Close()
	var hash store.Hasher
	_, err = io.Copy(&hash, file)
	return hash.Blob(), err
}
