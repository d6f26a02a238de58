package catalog_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const pause = "docker.io/rancher/mirrored-pause:3.6"

func find(t *testing.T, c *catalog.Catalog, name string) catalog.Image {
	t.Helper()
	i := slices.IndexFunc(c.Images, func(image catalog.Image) bool { return image.Reference().String() == name })
	if i < 0 {
		t.Fatalf("no image %s", name)
	}
	return c.Images[i]
}

// counted counts the openings of RKE2's archives.
type counted struct {
	oci.Signable
	mu     sync.Mutex
	opened map[store.Digest]int
}

func count(b *bundle.Bundle) *counted {
	c := &counted{Signable: b.Source, opened: map[store.Digest]int{}}
	b.Source = c
	return c
}

func (c *counted) Open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	if strings.HasSuffix(d.Annotations[oci.AnnotationTitle], ".tar.zst") {
		c.mu.Lock()
		c.opened[d.Digest]++
		c.mu.Unlock()
	}
	return c.Signable.Open(ctx, d)
}

// want checks that so many archives were each opened once since the last call.
func (c *counted) want(t *testing.T, archives int) {
	t.Helper()
	total := 0
	for _, n := range c.opened {
		total += n
	}
	if len(c.opened) != archives || total != archives {
		t.Errorf("opened %v, want %d archives once each", c.opened, archives)
	}
	clear(c.opened)
}

func TestRead(t *testing.T) {
	t.Parallel()
	p := buildtest.Empty(t)
	app := p.Registry.Publish("quay.io/team/app:v1", images.Spec{Arches: []string{"amd64", "s390x", "arm64"}, Attestation: true})
	pinned := p.Registry.Publish("quay.io/team/pinned:v1", images.Spec{Nested: true})
	p.SetProfile("arch: [amd64, arm64]\nrke2: {version: v1.34.3+rke2r1}\nimages: {include: [quay.io/team/app:v1, quay.io/team/pinned@" + string(pinned) + "]}")
	p.Publish(1000)
	built := p.MustBuild()
	source := count(built.Bundle)
	c := ocitest.Must(catalog.Read(t.Context(), built.Bundle))
	source.want(t, 4)

	if got := find(t, c, "quay.io/team/app:v1"); got.Root.Digest != app || len(got.Manifests) != 3 || got.Manifests[2].Digest != app || len(got.Blobs) != 4 || len(got.Lacks) != 2 || got.Lacks[0].Platform.Architecture != "s390x" {
		t.Errorf("the add-on's image is %+v", got)
	}
	if got := find(t, c, "quay.io/team/pinned:bundler-"+pinned.Short()); got.Root.Digest != pinned || len(got.Manifests) != 4 || got.Manifests[3].Digest != pinned || got.Lacks != nil {
		t.Errorf("the pinned image is %+v", got)
	}
	own := ocitest.Must(built.Platform(t.Context(), "amd64")).Images
	if len(c.Images) != len(own) {
		t.Errorf("%d images, but the bundle lists %v", len(c.Images), own)
	}

	blobs := map[store.Digest][]byte{}
	p.Must(c.Packed(t.Context(), func(store.Digest) bool { return true }, func(d oci.Descriptor, r io.Reader) (err error) {
		if blobs[d.Digest] != nil {
			t.Errorf("%s came twice", d.Digest)
		}
		blobs[d.Digest], err = io.ReadAll(r)
		return err
	}))
	source.want(t, 4)
	for _, image := range c.Images {
		for _, d := range image.Blobs {
			if _, layer := c.Layer(d.Digest); layer == (blobs[d.Digest] != nil) {
				t.Errorf("%s must be either a layer or packed", d.Digest)
			}
			r := ocitest.Must(c.Open(t.Context(), d))
			if got := store.BlobOf(ocitest.Must(io.ReadAll(r))); got != d.Blob() {
				t.Errorf("opened %v for %v", got, d)
			}
			p.Must(r.Close())
		}
	}

	image := find(t, c, pause)
	var index oci.Index
	p.Must(json.Unmarshal(image.Manifests[2].Data, &index))
	for i, arch := range []string{"amd64", "arm64"} {
		var manifest oci.Manifest
		p.Must(json.Unmarshal(image.Manifests[i].Data, &manifest))
		if entry := index.Manifests[i]; entry.Platform.Architecture != arch || entry.Digest != image.Manifests[i].Digest || !strings.Contains(string(blobs[manifest.Config.Digest]), arch) {
			t.Errorf("the entry for %s is %+v", arch, entry)
		}
	}

	clear(source.opened)
	p.Must(c.Packed(t.Context(), func(d store.Digest) bool { return d == image.Blobs[1].Digest }, func(oci.Descriptor, io.Reader) error { return nil }))
	source.want(t, 1)
}

func TestReadRefusesDamage(t *testing.T) {
	t.Parallel()
	built := buildtest.New(t, "rke2: {version: v1.34.3+rke2r1}").MustBuild()
	for _, layer := range ocitest.Must(built.Platform(t.Context(), "amd64")).Layers {
		if strings.Contains(layer.Annotations[oci.AnnotationTitle], "images-core") {
			ocitest.FlipByte(t, oci.BlobPath(built.Dir, layer.Digest))
		}
	}
	_, err := catalog.Read(t.Context(), built.Bundle)
	expect.Error(t, err, failure.Verification, "rke2-images-core", "checksum mismatch")
}

// BenchmarkRead shows that memory does not grow with the archives.
func BenchmarkRead(b *testing.B) {
	for _, payload := range []int64{16 << 20, 128 << 20} {
		b.Run(fmt.Sprintf("%dMiB", 2*payload>>20), func(b *testing.B) {
			p := buildtest.Empty(b)
			p.Must(p.Upstream.Release(upstream.Release{Tag: "v1.34.3+rke2r1", Payload: payload, Sets: []rke2.ImageSet{"core", "canal"}}))
			p.SetProfile("rke2: {version: v1.34.3+rke2r1}")
			built := p.MustBuild()
			b.SetBytes(2 * payload)
			b.ReportAllocs()
			for b.Loop() {
				ocitest.Must(catalog.Read(b.Context(), built.Bundle))
			}
		})
	}
}
