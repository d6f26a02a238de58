package catalog_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	thisRelease = "v1.34.3+rke2r1"
	etcd        = "rancher/hardened-etcd:v3.6.6-k3s1-build20251210"
)

// program returns a layer that compresses to about half its size.
func program(seed byte, size int) upstream.Runnable {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	for i := 0; i+2048 <= size; i += 2048 {
		clear(data[i : i+1024])
	}
	return upstream.Runnable{Layer: data}
}

// published gives etcd and Kubernetes a large layer each, and two images of different archives a shared one.
func published(t *testing.T, tag, arches string, etcdSize int) *buildtest.Project {
	if testing.Short() {
		t.Skip("it pushes a bundle several times")
	}
	p := buildtest.Empty(t)
	p.Must(p.Upstream.Release(upstream.Release{Tag: tag, Arches: []rke2.Arch{rke2.AMD64, rke2.ARM64}, Sets: []rke2.ImageSet{"core", "canal"}, Runnable: map[string]upstream.Runnable{
		"hardened-etcd": program(1, etcdSize), "hardened-kubernetes": program(2, 1<<20), "klipper-helm": program(3, 400<<10), "hardened-flannel": program(3, 400<<10),
	}}))
	p.SetProfile("arch: " + arches + "\nrke2: {version: " + tag + "}")
	return p
}

func (s *site) pushBundle(built *buildtest.Built) (*catalog.Catalog, registry.PushedImages, error) {
	return ocitest.Must(catalog.Open(s.t.Context(), built.Bundle)).Push(s.t.Context(), s.Client, catalog.PushOptions{Site: registry.Site{Host: s.host}, Stepf: s.t.Logf})
}

// mustPush also checks that every image can be pulled, and that its layers unpack to what its config says.
func (s *site) mustPush(built *buildtest.Built) registry.PushedImages {
	s.t.Helper()
	c, pushed, err := s.pushBundle(built)
	if err != nil {
		s.t.Fatal(err)
	}
	s.wantWhole(c)
	for _, image := range c.Images {
		repository, _ := s.at(image.Repository + ":" + image.Tag)
		doc := ocitest.Must(image.Manifests[0].Decode())
		config := ocitest.Must(oci.ReadJSON[v1.Image](s.t.Context(), repository, *doc.Config, oci.MaxManifestSize))
		plain := ocitest.Must(archive.Sniff(bytes.NewReader(ocitest.Must(oci.ReadAll(s.t.Context(), repository, doc.Layers[0], 64<<20)))))
		if got := store.BlobOf(ocitest.Must(io.ReadAll(plain))).Digest; string(got) != string(config.RootFS.DiffIDs[0]) {
			s.t.Errorf("the layer of %s unpacks to %s", image.Reference(), got)
		}
	}
	return pushed
}

func (s *site) etcdManifest() (oci.Manifest, store.Digest) {
	repository, root := s.at(etcd)
	return ocitest.Must(oci.ReadJSON[oci.Manifest](s.t.Context(), repository, root, oci.MaxManifestSize)), root.Digest
}

// direct changes the registry behind the back of a push.
func (s *site) direct(method, path, mediaType string, body []byte) {
	s.t.Helper()
	request := ocitest.Must(http.NewRequestWithContext(s.t.Context(), method, "http://"+s.host+"/v2/rancher/hardened-etcd/"+path, bytes.NewReader(body)))
	request.Header.Set("Content-Type", mediaType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		s.t.Fatalf("%s %s: %s", method, path, response.Status)
	}
}

// replaceLayer gives etcd's image another layer, as a tool does that keeps the config and the annotations.
func (s *site) replaceLayer(plain []byte) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	ocitest.Must(w.Write(plain))
	ocitest.Must(0, w.Close())
	m, _ := s.etcdManifest()
	blob := store.BlobOf(packed.Bytes())
	m.Layers[0].MediaType, m.Layers[0].Digest, m.Layers[0].Size = v1.MediaTypeImageLayerGzip, blob.Digest, blob.Size
	_, tag, _ := strings.Cut(etcd, ":")
	s.direct(http.MethodPost, "blobs/uploads/?digest="+string(blob.Digest), "application/octet-stream", packed.Bytes())
	s.direct(http.MethodPut, "manifests/"+tag, m.MediaType, ocitest.Must(json.Marshal(m)))
}

// metered counts the bytes that are read of RKE2's archives.
type metered struct {
	oci.Signable
	read atomic.Int64
}

func (m *metered) Write(p []byte) (int, error) {
	m.read.Add(int64(len(p)))
	return len(p), nil
}

func (m *metered) Open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	r, err := m.Signable.Open(ctx, d)
	if err != nil || !strings.HasSuffix(d.Annotations[oci.AnnotationTitle], ".tar.zst") {
		return r, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(r, m), r}, nil
}

func TestPlainLayersGoCompressedAndASecondPushReadsOnlyHeads(t *testing.T) {
	built, s := published(t, thisRelease, "[amd64, arm64]", 4<<20).MustBuild(), newSite(t)
	size := ocitest.Must(built.Platform(t.Context(), "amd64")).Size()
	if pushed := s.mustPush(built); pushed.Sent > size*12/10 {
		t.Errorf("sent %d bytes, where one architecture has %d and shares its layers with the other", pushed.Sent, size)
	}
	other := newSite(t)
	other.mustPush(built)
	_, want := s.at(etcd)
	if _, got := other.at(etcd); got.Digest != want.Digest {
		t.Errorf("one push gives %s, and another %s", want.Digest, got.Digest)
	}

	source := &metered{Signable: built.Source}
	built.Source = source
	s.tagsSet()
	pushed := s.mustPush(built)
	if tags := s.tagsSet(); pushed.Sent != 0 || tags != 0 || source.read.Load() > size/2 {
		t.Errorf("a second push sent %d bytes, set %d tags and read %d bytes of archives", pushed.Sent, tags, source.read.Load())
	}
}

func TestAnOldReleaseGetsGzip(t *testing.T) {
	s := newSite(t)
	s.mustPush(published(t, "v1.28.15+rke2r1", "amd64", 1<<20).MustBuild())
	if m, _ := s.etcdManifest(); m.Layers[0].MediaType != v1.MediaTypeImageLayerGzip {
		t.Errorf("the layer is %+v", m.Layers[0])
	}
}

func TestARegistryThatRefusesZstdGetsGzip(t *testing.T) {
	built, s := published(t, thisRelease, "amd64", 1<<20).MustBuild(), newSite(t)
	s.intercept(func(r *http.Request) int {
		body := ocitest.Must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		if strings.Contains(r.URL.Path, "/manifests/") && bytes.Contains(body, []byte(v1.MediaTypeImageLayerZstd)) {
			return http.StatusBadRequest
		}
		return 0
	})
	if pushed := s.mustPush(built); pushed.Moved != nil {
		t.Errorf("moved %v", pushed.Moved)
	}
	if m, _ := s.etcdManifest(); m.Layers[0].MediaType != v1.MediaTypeImageLayerGzip {
		t.Errorf("the layer is %+v", m.Layers[0])
	}
	if pushed := s.mustPush(built); pushed.Sent != 0 {
		t.Errorf("a second push sent %d bytes", pushed.Sent)
	}
}

func TestDigestsChangeOnlyForALargeSavingAndThePushSaysSo(t *testing.T) {
	for size, changes := range map[int]bool{400 << 10: false, 2 << 20: true} {
		p, s := buildtest.Empty(t), newSite(t)
		p.Must(p.Upstream.Release(upstream.Release{Tag: thisRelease, Sets: []rke2.ImageSet{"core", "canal"}, Runnable: map[string]upstream.Runnable{"hardened-etcd": program(1, size)}}))
		p.SetProfile("rke2: {version: " + thisRelease + "}")
		built, said := p.MustBuild(), false
		options := catalog.PushOptions{Site: registry.Site{Host: s.host}, Stepf: func(format string, _ ...any) { said = said || strings.Contains(format, "a new digest") }}
		_, _, err := ocitest.Must(catalog.Open(t.Context(), built.Bundle)).Push(t.Context(), s.Client, options)
		p.Must(err)
		stored := find(t, ocitest.Must(catalog.Read(t.Context(), built.Bundle)), "docker.io/"+etcd).Root.Digest
		if _, got := s.etcdManifest(); (got != stored) != changes || said != changes {
			t.Errorf("a layer of %d bytes: the digest went from %s to %s, and the push said so: %v", size, stored, got, said)
		}
	}
}

func TestALostBlobIsSentAgainUnderTheSameDigest(t *testing.T) {
	built := published(t, thisRelease, "amd64", 1<<20).MustBuild()
	for _, plain := range []bool{false, true} {
		s := newSite(t)
		if plain {
			ocitest.Must(s.push(ocitest.Must(catalog.Read(t.Context(), built.Bundle))))
		}
		if pushed := s.mustPush(built); plain && pushed.Sent != 0 {
			t.Errorf("a registry with plain layers got %d bytes", pushed.Sent)
		}
		m, want := s.etcdManifest()
		for _, lost := range []oci.Descriptor{m.Config, m.Layers[0]} {
			s.direct(http.MethodDelete, "blobs/"+string(lost.Digest), "", nil)
			pushed := s.mustPush(built)
			if _, got := s.etcdManifest(); pushed.Sent != lost.Size || got != want {
				t.Errorf("plain: %v: sent %d bytes for %d, and the tag went from %s to %s", plain, pushed.Sent, lost.Size, want, got)
			}
		}
	}
}

func TestALostPlatformIsPushedAgainWithoutForce(t *testing.T) {
	built, s := published(t, thisRelease, "[amd64, arm64]", 1<<20).MustBuild(), newSite(t)
	s.mustPush(built)
	repository, root := s.at(etcd)
	lost := ocitest.Must(oci.ReadJSON[oci.Index](t.Context(), repository, root, oci.MaxManifestSize)).Manifests[1]
	s.direct(http.MethodDelete, "manifests/"+string(lost.Digest), "", nil)
	if pushed := s.mustPush(built); pushed.Sent != lost.Size || pushed.Moved != nil {
		t.Errorf("for a manifest of %d bytes: %+v", lost.Size, pushed)
	}
}

func TestTheSameConfigIsTheSameImageOnlyWithTheSameLayers(t *testing.T) {
	built, s := published(t, thisRelease, "amd64", 1<<20).MustBuild(), newSite(t)
	s.mustPush(built)
	s.replaceLayer(program(1, 1<<20).Layer)
	if pushed := s.mustPush(built); pushed.Sent != 0 || pushed.Moved != nil {
		t.Errorf("an image that another compressor packed gives %+v", pushed)
	}
	s.replaceLayer(program(9, 1<<20).Layer)
	_, _, err := s.pushBundle(built)
	expect.Error(t, err, failure.Input, "names another image")
}

func TestATagWithPlainLayersGainsAnArchitectureWithoutForce(t *testing.T) {
	s := newSite(t)
	ocitest.Must(s.push(ocitest.Must(catalog.Read(t.Context(), published(t, thisRelease, "amd64", 1<<20).MustBuild().Bundle))))
	_, want := s.etcdManifest()
	s.mustPush(published(t, thisRelease, "[amd64, arm64]", 1<<20).MustBuild())
	repository, root := s.at(etcd)
	if index := ocitest.Must(oci.ReadJSON[oci.Index](t.Context(), repository, root, oci.MaxManifestSize)); len(index.Manifests) != 2 || index.Manifests[0].Digest != want {
		t.Errorf("the index is %+v, and amd64 had %s", index, want)
	}
}

func TestTheNextReleaseReusesTheLayersOfOlderTags(t *testing.T) {
	s := newSite(t)
	s.mustPush(published(t, "v1.34.2+rke2r1", "amd64", 1<<20).MustBuild())
	s.intercept(func(r *http.Request) int {
		if r.Method == http.MethodPatch || r.ContentLength > 10_000 {
			t.Errorf("%s %s", r.Method, r.URL.Path)
		}
		return 0
	})
	if pushed := s.mustPush(published(t, thisRelease, "amd64", 1<<20).MustBuild()); pushed.Sent == 0 {
		t.Error("the new runtime image was not sent")
	}
}

func TestAnInterruptedPushDoesNotSendAFinishedLayerAgain(t *testing.T) {
	built, s := published(t, thisRelease, "amd64", 18<<20).MustBuild(), newSite(t)
	s.intercept(func(r *http.Request) int {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
			return http.StatusForbidden
		}
		return 0
	})
	_, _, err := s.pushBundle(built)
	expect.Error(t, err, failure.Network, "403")
	s.intercept(nil)
	if pushed := s.mustPush(built); pushed.Sent > 20_000 {
		t.Errorf("sent %d bytes, where only manifests were missing", pushed.Sent)
	}
}

// asLayout rewrites the core archive as Docker 25 saves it, and returns the digests of its manifests by name.
func asLayout(p *buildtest.Project) map[string]store.Digest {
	const release = "https://github.com/rancher/rke2/releases/download/" + thisRelease + "/"
	name, sums := p.Upstream.Path(release+"rke2-images-core.linux-amd64.tar.zst"), p.Upstream.Path(release+"sha256sum-amd64.txt")
	old, members := ocitest.Must(os.ReadFile(name)), map[string][]byte{}
	p.Must(archive.WalkFile(bytes.NewReader(old), name, archive.Images, func(header *tar.Header, content io.Reader) (err error) {
		members[header.Name], err = io.ReadAll(content)
		return err
	}))
	var saved []archive.Image
	p.Must(json.Unmarshal(members["manifest.json"], &saved))
	var blobs []oci.Content
	index, digests := oci.Index{SchemaVersion: 2}, map[string]store.Digest{}
	for i, image := range saved {
		config, layer := oci.NewContent(v1.MediaTypeImageConfig, members[image.Config]), oci.NewContent(v1.MediaTypeImageLayer, members[image.Layers[0]])
		manifest := oci.NewContent(oci.MediaTypeManifest, ocitest.Must(json.MarshalIndent(oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Config: config.Descriptor, Layers: []oci.Descriptor{layer.Descriptor}}, "", " ")))
		manifest.Annotations = map[string]string{oci.AnnotationImageName: "docker.io/" + image.RepoTags[0]}
		saved[i].Config, saved[i].Layers = oci.BlobName(config.Digest), []string{oci.BlobName(layer.Digest)}
		blobs, index.Manifests, digests[image.RepoTags[0]] = append(blobs, config, layer, manifest), append(index.Manifests, manifest.Descriptor), manifest.Digest
	}
	var out bytes.Buffer
	packed := ocitest.Must(zstd.NewWriter(&out))
	w := tar.NewWriter(packed)
	add := func(name string, data []byte) {
		p.Must(w.WriteHeader(&tar.Header{Name: name, Size: int64(len(data))}))
		ocitest.Must(w.Write(data))
	}
	add("manifest.json", ocitest.Must(json.Marshal(saved)))
	for _, blob := range blobs {
		add(oci.BlobName(blob.Digest), blob.Data)
	}
	add(oci.IndexFile, ocitest.Must(json.Marshal(index)))
	add("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`))
	p.Must(w.Close())
	p.Must(packed.Close())
	p.Must(os.WriteFile(name, out.Bytes(), 0o600))
	p.Must(os.WriteFile(sums, bytes.ReplaceAll(ocitest.Must(os.ReadFile(sums)), []byte(store.BlobOf(old).Digest.Hex()), []byte(store.BlobOf(out.Bytes()).Digest.Hex())), 0o600))
	return digests
}

func TestRKE2sLayoutKeepsItsDigestsInASearchAndIsCompressedInAPush(t *testing.T) {
	p := published(t, thisRelease, "amd64", 1<<20)
	digests := asLayout(p)
	built := p.MustBuild()
	archives := ocitest.Must(catalog.Open(t.Context(), built.Bundle))
	if deferred := ocitest.Must(archives.Preview(t.Context())); !slices.Contains(deferred, catalog.Origin{Registry: "docker.io", Repository: "rancher/hardened-etcd"}) {
		t.Errorf("deferred %v", deferred)
	}
	decline := func(store.Digest, int64) (io.Writer, func(store.Digest)) { return nil, nil }
	c := ocitest.Must(archives.Search(t.Context(), func(name string) bool { return name == "rancher/hardened-etcd" }, decline))
	if len(c.Images) != 1 || c.Images[0].Root.Digest != digests[etcd] {
		t.Errorf("found %+v, want %s", c.Images, digests[etcd])
	}

	s := newSite(t)
	s.mustPush(built)
	if m, _ := s.etcdManifest(); m.Layers[0].MediaType != v1.MediaTypeImageLayerZstd {
		t.Errorf("the layer is %+v", m.Layers[0])
	}
	s = newSite(t)
	ocitest.Must(s.push(ocitest.Must(catalog.Read(t.Context(), built.Bundle))))
	pushed := s.mustPush(built)
	if _, got := s.etcdManifest(); pushed.Sent != 0 || got != digests[etcd] {
		t.Errorf("a registry with the layout's own manifests got %d bytes, and has %s", pushed.Sent, got)
	}
}
