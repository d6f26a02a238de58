package serve

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// watched counts the openings of RKE2's archives.
type watched struct {
	oci.Signable
	local oci.Local
	opens atomic.Int64
	// next, if set, is called at the next opening.
	next atomic.Pointer[func()]
}

func (w *watched) Section(d oci.Descriptor) (oci.Section, error) { return w.local.Section(d) }

func (w *watched) Open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	if strings.HasSuffix(d.Annotations[oci.AnnotationTitle], ".tar.zst") {
		w.opens.Add(1)
		if next := w.next.Swap(nil); next != nil {
			(*next)()
		}
	}
	return w.Signable.Open(ctx, d)
}

const largeLayer = 2 << 20

// withLargeLayers builds a bundle whose core archive has large layers in its second, third and fourth images.
func withLargeLayers(t *testing.T) *buildtest.Built {
	if testing.Short() {
		t.Skip("it builds a bundle")
	}
	large := func(fill byte) upstream.Runnable {
		return upstream.Runnable{Layer: bytes.Repeat([]byte{fill}, largeLayer)}
	}
	p := buildtest.Empty(t)
	p.Must(p.Upstream.Release(upstream.Release{Tag: "v1.34.3+rke2r1", Sets: []rke2.ImageSet{"core", "canal"}, Runnable: map[string]upstream.Runnable{
		"hardened-kubernetes": large(1), "hardened-coredns": large(2), "hardened-etcd": large(3),
	}}))
	p.SetProfile(release)
	return p.MustBuild()
}

func TestTheFirstImageTakesOnePassAndOnlyItsOwnSpace(t *testing.T) {
	t.Parallel()
	built := withLargeLayers(t)
	source := &watched{Signable: built.Source, local: built.Source.(oci.Local)}
	built.Source = source
	s := start(t, built)
	if names := string(s.get("/v2/_catalog").body); !strings.Contains(names, `"rancher/hardened-coredns"`) || !strings.Contains(names, `"docker.io/rancher/hardened-flannel"`) {
		t.Errorf("the repositories are %s", names)
	}
	source.opens.Store(0)

	const repo, tag = "rancher/hardened-coredns", "v1.13.1-build20251204"
	path, d := s.layer(repo, tag)
	config := decode[oci.Manifest](s, "/v2/docker.io/"+repo+"/manifests/"+tag).Config
	if s.resolve(path) != d.Digest || s.resolve("/v2/"+repo+"/blobs/"+string(config.Digest)) != config.Digest {
		t.Error("a blob is wrong")
	}
	if size := ocitest.Must(s.scratch.file.Stat()).Size(); source.opens.Load() != 1 || size > largeLayer+100_000 {
		t.Errorf("%d passes, and %d bytes of scratch space", source.opens.Load(), size)
	}

	// The first pass stopped before this image, so that it is found by the second.
	path, d = s.layer("rancher/hardened-etcd", "v3.6.6-k3s1-build20251210")
	if s.resolve(path) != d.Digest || source.opens.Load() != 2 {
		t.Errorf("%d passes for two images", source.opens.Load())
	}
}

func TestALayerThatASearchKeepsDuringAPassIsServed(t *testing.T) {
	t.Parallel()
	built := withLargeLayers(t)
	source := &watched{Signable: built.Source, local: built.Source.(oci.Local)}
	built.Source = source
	s := start(t, built)
	// The search for etcd passes over the other two large layers.
	s.layer("rancher/hardened-etcd", "v3.6.6-k3s1-build20251210")
	firstPath, first := s.layer("rancher/hardened-kubernetes", "v1.34.3-rke2r1-build20251210")
	keptPath, kept := s.layer("rancher/hardened-coredns", "v1.13.1-build20251204")

	searchOfAnotherArchive := func() {
		w, done := s.scratch.keep(kept.Digest, kept.Size)
		ocitest.Must(w.Write(bytes.Repeat([]byte{2}, largeLayer)))
		done(kept.Digest)
	}
	source.next.Store(&searchOfAnotherArchive)
	if s.resolve(firstPath) != first.Digest || s.resolve(keptPath) != kept.Digest {
		t.Error("a blob is wrong")
	}
	s.scratch.passes.Wait()
}

func TestImagesPulledAtOnceHaveTheDigestsOfOneSearchForAll(t *testing.T) {
	t.Parallel()
	built := withLargeLayers(t)
	s := start(t, built)
	archives := ocitest.Must(catalog.Open(t.Context(), built.Bundle))
	ocitest.Must(archives.Preview(t.Context()))
	decline := func(store.Digest, int64) (io.Writer, func(store.Digest)) { return nil, nil }
	var clients sync.WaitGroup
	for _, image := range ocitest.Must(archives.Search(t.Context(), func(string) bool { return true }, decline)).Images {
		clients.Go(func() {
			wanted := map[string]oci.Descriptor{"/manifests/" + image.Tag: image.Root}
			for _, d := range image.Blobs {
				wanted["/blobs/"+string(d.Digest)] = d
			}
			for path, d := range wanted {
				if a := s.do("GET", "/v2/"+image.Repository+path+"?ns=docker.io"); oci.Describe("", a.body).Digest != d.Digest {
					t.Errorf("%s%s gives %d: %.200q", image.Repository, path, a.status, a.body)
				}
			}
		})
	}
	clients.Wait()
}
