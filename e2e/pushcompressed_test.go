//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

// halfNoise returns a layer with one file, which compresses to about half its size.
func halfNoise(size int) upstream.Runnable {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data[:size/2])
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	ocitest.Must(0, w.WriteHeader(&tar.Header{Name: "program", Mode: 0o755, Size: int64(size)}))
	ocitest.Must(w.Write(data))
	ocitest.Must(0, w.Close())
	return upstream.Runnable{Layer: layer.Bytes()}
}

func TestCompressedLayersArePulledFromDockerRegistry(t *testing.T) {
	w := newWorkspace(t)
	// The compressed layer takes two chunks.
	layer := halfNoise(20 << 20)
	if err := w.upstream.Release(upstream.Release{Tag: rke2Tag, Runnable: map[string]upstream.Runnable{"mirrored-pause": layer, "hardened-flannel": layer}}); err != nil {
		t.Fatal(err)
	}
	w.run(w.buildArgs(profileHead)...)
	site, writes := recordWrites(t, startRegistry(t))
	w.pushImages(site)
	if first := strings.Join(writes(), "\n"); strings.Count(first, "202 PATCH") != 2 || !strings.Contains(first, "201 POST") {
		t.Errorf("the layer was not sent once and mounted:\n%s", first)
	}
	w.pushImages(site)
	if again := writes(); again != nil {
		t.Errorf("a second push wrote %q", again)
	}

	image := site + "/" + sitePause
	if manifest := run(t, "crane", "manifest", image); !strings.Contains(manifest, "tar+zstd") {
		t.Errorf("the manifest is %s", manifest)
	}
	if files := run(t, "crane", "export", image, "-"); len(files) < 20<<20 {
		t.Errorf("the image's files have %d bytes", len(files))
	}
	// Unpacking holds each layer to the config's digest of it.
	ctr := startContainerd(t)
	ctr("images", "pull", "--plain-http", "--snapshotter", "native", image)
	if said := ctr("images", "check", "--snapshotter", "native", fmt.Sprintf("name==%q", image)); !strings.Contains(said, " complete (2/2)") {
		t.Errorf("%s is not whole:\n%s", image, said)
	}
}
