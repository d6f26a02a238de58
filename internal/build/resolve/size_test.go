package resolve_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const sizedRelease = "rke2: {version: v1.35.7+rke2r1}\n"

// manyLayers describes layers that the registry does not serve. Images with the same seed share them.
func manyLayers(seed string, count int) (layers []oci.Descriptor) {
	for i := range count {
		layers = append(layers, oci.Describe(v1.MediaTypeImageLayerGzip, fmt.Appendf(nil, "%s %d", seed, i)))
	}
	return layers
}

func publishLayers(p *buildtest.Project, ref string, layers []oci.Descriptor) {
	diffIDs := make([]store.Digest, len(layers))
	for i, layer := range layers {
		diffIDs[i] = layer.Digest
	}
	config := oci.NewContent(v1.MediaTypeImageConfig, fmt.Appendf(nil,
		`{"os": "linux", "architecture": "amd64", "author": %q, "rootfs": {"type": "layers", "diff_ids": %s}}`, ref, ocitest.Must(json.Marshal(diffIDs))))
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Config: config.Descriptor, Layers: layers}
	p.Registry.Put(ref, config, oci.NewContent(oci.MediaTypeManifest, ocitest.Must(json.Marshal(manifest))))
}

// withLayers returns a project that includes an image for each seed.
func withLayers(t *testing.T, repository string, count int, seeds ...string) *buildtest.Project {
	p := buildtest.New(t, sizedRelease)
	var refs []string
	for i, seed := range seeds {
		refs = append(refs, fmt.Sprintf("%s%d:v1", repository, i))
		publishLayers(p, refs[i], manyLayers(seed, count))
	}
	p.SetProfile(sizedRelease + "images: {include: [" + strings.Join(refs, ", ") + "]}")
	return p
}

func TestTooManyLayersAreRefusedBeforeAnyLargeDownload(t *testing.T) {
	t.Parallel()
	for _, repository := range []string{"reg.test/app", "docker.io/rancher/app"} {
		p := withLayers(t, repository, 8000, "a", "b", "c", "d")
		for _, options := range []buildtest.Options{{}, {Update: []string{"images"}}} {
			_, err := p.Build(options)
			expect.Error(t, err, failure.Input, "at least 32016 layers for amd64", "limit of about 29", "images.exclude")
		}
		if n := p.Upstream.Requests(".tar"); n != 0 || p.Registry.Requests("/blobs/") != 4 {
			t.Errorf("%d archives and %d blobs were asked for, want only 4 configs", n, p.Registry.Requests("/blobs/"))
		}
		if userfile.Exists(filepath.Join(p.Dir, buildtest.LockFile)) {
			t.Error("a lock was written")
		}
	}
}

func TestSharedLayersCountOnce(t *testing.T) {
	t.Parallel()
	_, err := withLayers(t, "reg.test/app", 8000, "a", "a", "a", "a").Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, "404") // it went on to pull the layers
}

// room counts the layers that could be added to tally.
func room(tally *bundle.Tally) (layers int) {
	for ; tally.Check(rke2.AMD64) == nil; layers++ {
		tally.AddGenerated(1)
	}
	return layers
}

func TestImagesAddJustTheLayersThatWereCounted(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, sizedRelease)
	digest := p.Registry.Publish("reg.test/a:v1", images.Spec{Layers: []string{"base", "a"}})
	p.Registry.Publish("reg.test/b:v1", images.Spec{Layers: []string{"base", "b"}, Nested: true})
	without := ocitest.Must(p.MustBuild().Platform(t.Context(), rke2.AMD64))
	p.SetProfile(sizedRelease + "images: {include: [reg.test/a:v1, reg.test/a@" + string(digest) + ", reg.test/b:v1]}")
	built := p.MustBuild()
	var tally bundle.Tally
	image.Count(&tally, built.Lock.PinnedImages(), rke2.AMD64)
	counted := room(&bundle.Tally{}) - room(&tally)
	// All archives share one oci-layout, which is not counted. Rounding to whole layers may make up for it.
	added := len(ocitest.Must(built.Platform(t.Context(), rke2.AMD64)).Layers) - len(without.Layers)
	if counted > added || counted < added-1 {
		t.Errorf("%d layers were counted, and %d added", counted, added)
	}
}

func TestALockedBuildWithTooManyLayersMakesNoRequest(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, sizedRelease+"images: {include: [reg.test/app:v1]}")
	p.Registry.Publish("reg.test/app:v1", images.Spec{})
	locked := p.MustBuild().Lock
	if n := p.Registry.Requests("/manifests/v1"); n != 1 {
		t.Errorf("the tag was looked up %d times", n)
	}
	blobs := locked.Images[0].Blobs
	for _, layer := range manyLayers("a", 32_000) {
		blobs[rke2.AMD64] = append(blobs[rke2.AMD64], layer.Blob())
	}
	p.Must(locked.Write(lock.PathFor(filepath.Join(p.Dir, buildtest.ProfileFile))))
	p.Cache = t.TempDir()
	p.Upstream.Reset()
	p.Registry.Reset()
	_, err := p.Build(buildtest.Options{Locked: true})
	expect.Error(t, err, failure.Input, "layers for amd64")
	if n := p.Upstream.Requests("") + p.Registry.Requests(""); n != 0 {
		t.Errorf("%d requests were made", n)
	}
}

func TestALockThatCouldNotBeReadIsNotWritten(t *testing.T) {
	if testing.Short() {
		t.Skip("pins 168,000 layers")
	}
	t.Parallel()
	p := withLayers(t, "reg.test/app", 8000, strings.Fields(strings.Repeat("a ", 21))...)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "the lock would take", "21 images", "limit is 16")
}

func TestARunawayChartFailsTheBuildBeforeAnyLargeDownload(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, sizedRelease)
	p.Write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
	p.Write("app/templates/pods.yaml", "{{ range until (int .Values.replicas) }}# a pod\n{{ end }}")
	p.SetProfile(sizedRelease + "addons: [{name: web, chart: ./app, values: {replicas: 9999999999}}]")
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "add-on web", "chart app 1.0.0", "app/templates/pods.yaml", "limit of 64")
	if n := p.Upstream.Requests(".tar"); n != 0 {
		t.Errorf("%d archives were asked for", n)
	}
}

func TestAListOrFilesWithTooManyLayersAreRefusedBeforeAnyLargeDownload(t *testing.T) {
	t.Parallel()
	listed := withLayers(t, "reg.test/app", 8000, "a", "b", "c", "d")
	listed.Write("images.txt", "reg.test/app0:v1\nreg.test/app1:v1\nreg.test/app2:v1\nreg.test/app3:v1\n")
	listed.SetProfile(sizedRelease + "images: {lists: [images.txt]}")
	for remedy, p := range map[string]*buildtest.Project{"images.lists": listed, "files": withFiles(t, strconv.Itoa)} {
		_, err := p.Build(buildtest.Options{})
		expect.Error(t, err, failure.Input, "layers for amd64", remedy)
		if n := p.Upstream.Requests(".tar"); n != 0 {
			t.Errorf("%s: %d archives were asked for", remedy, n)
		}
	}
}

func TestEqualFilesCountOnce(t *testing.T) {
	t.Parallel()
	_, err := withFiles(t, func(int) string { return "same" }).Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, "404") // it went on to pull the layers
}

// withFiles returns a project whose images leave room for fewer than its 2,000 files.
func withFiles(t *testing.T, content func(int) string) *buildtest.Project {
	p := withLayers(t, "reg.test/app", 7000, "a", "b", "c", "d")
	var files strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&files, "- {path: /opt/%d, content: %q}\n", i, content(i))
	}
	p.SetProfile(sizedRelease + "images: {include: [reg.test/app0:v1, reg.test/app1:v1, reg.test/app2:v1, reg.test/app3:v1]}\nfiles:\n" + files.String())
	return p
}
