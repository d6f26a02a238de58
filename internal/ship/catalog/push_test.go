package catalog_test

import (
	"bytes"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	memory "github.com/google/go-containerregistry/pkg/registry"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// site is a registry that mounts nothing. Each repository is a registry of its own, which refuses an index that lacks a child.
type site struct {
	*registry.Client
	t     *testing.T
	host  string
	force bool

	// mu guards the rest, from tests too: a request that a failed push abandoned may arrive after the push has returned.
	mu           sync.Mutex
	repositories map[string]http.Handler
	// sparse has the indexes that it took in spite of that. While it is nil, it takes none.
	sparse map[string]oci.Content
	// failures is how many more uploads fail at their end.
	failures int
	tagged   int
	// before may answer a request in the registry's place.
	before func(*http.Request) (status int)
}

func newSite(t *testing.T) *site {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	s := &site{t: t, repositories: map[string]http.Handler{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.host, s.Client = server.Listener.Addr().String(), registry.New(ocitest.Must(fetch.New(nil, fetch.Options{Backoff: time.Millisecond})), registry.Options{})
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.before != nil {
		if status := s.before(r); status != 0 {
			w.WriteHeader(status)
			return
		}
	}
	name, selector, _ := strings.Cut(r.URL.Path, "/manifests/")
	name, _, _ = strings.Cut(name, "/blobs/")
	name = strings.TrimSuffix(name, "/tags/list")
	if s.repositories[name] == nil {
		s.repositories[name] = memory.New(memory.Logger(log.New(io.Discard, "", 0)))
	}
	sent := oci.NewContent(r.Header.Get("Content-Type"), body)
	if r.Method == http.MethodPut && selector != "" && !strings.Contains(selector, ":") {
		s.tagged++
	}
	switch held, ok := s.sparse[r.URL.Path]; {
	case r.Method == http.MethodPut && sent.IsIndex() && s.sparse != nil:
		s.sparse[r.URL.Path] = sent
		w.WriteHeader(http.StatusCreated)
	case ok:
		w.Header().Set("Content-Type", held.MediaType)
		_, _ = w.Write(held.Data)
	case r.URL.Query().Has("digest") && s.failures > 0:
		s.failures--
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		s.repositories[name].ServeHTTP(w, r)
	}
}

// intercept replaces the function that may answer in the registry's place.
func (s *site) intercept(before func(*http.Request) (status int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = before
}

func (s *site) acceptSparseIndexes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sparse = map[string]oci.Content{}
}

// failUploads makes the next n uploads fail, and returns how many failures were still to come.
func (s *site) failUploads(n int) (unused int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unused, s.failures = s.failures, n
	return unused
}

// tagsSet counts the tags that were set since the last call.
func (s *site) tagsSet() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, s.tagged = s.tagged, 0
	return n
}

func (s *site) push(c *catalog.Catalog) (registry.PushedImages, error) {
	var all []registry.Image
	for _, image := range c.Images {
		all = append(all, registry.Image{Repository: image.Repository, Tag: image.Tag, Manifests: image.Manifests, Blobs: image.Blobs})
	}
	to := s.NewImagePush(s.host)
	if !s.force {
		if err := to.CheckTags(s.t.Context(), all); err != nil {
			return registry.PushedImages{}, err
		}
	}
	return to.Push(s.t.Context(), all, c)
}

func (s *site) at(name string) (*registry.Repository, oci.Descriptor) {
	repository := s.Direct(ocitest.Must(imageref.Parse(s.host + "/" + name)))
	return repository, ocitest.Must(repository.Resolve(s.t.Context()))
}

// wantWhole reads back all that each tag leads to.
func (s *site) wantWhole(c *catalog.Catalog) {
	s.t.Helper()
	for _, image := range c.Images {
		repository, root := s.at(image.Repository + ":" + image.Tag)
		if _, err := oci.VerifyContent(s.t.Context(), repository, root, nil); err != nil {
			s.t.Errorf("%s: %v", image.Reference(), err)
		}
	}
}

func withApp(t *testing.T, arch string, spec images.Spec, payload int64) (*buildtest.Built, *catalog.Catalog, store.Digest) {
	p := buildtest.Empty(t)
	digest := p.Registry.Publish("quay.io/team/app:v1", spec)
	p.SetProfile("arch: " + arch + "\nrke2: {version: v1.34.3+rke2r1}\nimages: {include: [quay.io/team/app:v1]}")
	p.Publish(payload)
	built := p.MustBuild()
	return built, ocitest.Must(catalog.Read(t.Context(), built.Bundle)), digest
}

func TestAnIncompleteIndexIsReducedUntilTheRegistryTakesIt(t *testing.T) {
	if testing.Short() {
		t.Skip("it pushes a bundle several times")
	}
	spec, s := images.Spec{Attestation: true}, newSite(t)
	_, amd64, original := withApp(t, "amd64", spec, 0)
	_, arm64, _ := withApp(t, "arm64", spec, 0)
	for i, c := range []*catalog.Catalog{amd64, arm64} {
		// RKE2's images for the second architecture take the tags of the first's.
		s.force = i > 0
		pushed := ocitest.Must(s.push(c))
		s.wantWhole(c)
		repository, root := s.at("team/app:v1")
		if want := map[imageref.Reference]store.Digest{{Registry: s.host, Repository: "team/app", Digest: original}: root.Digest}; !maps.Equal(pushed.Reduced, want) {
			t.Errorf("reduced %v, want %v", pushed.Reduced, want)
		}
		// The platform of the first push stays in the second's index.
		index := ocitest.Must(oci.ReadJSON[oci.Index](t.Context(), repository, root, oci.MaxManifestSize))
		if len(index.Manifests) != i+1 || index.Manifests[0].Digest != find(t, amd64, "quay.io/team/app:v1").Manifests[0].Digest {
			t.Errorf("after push %d the index is %+v", i+1, index)
		}
	}

	s.acceptSparseIndexes()
	s.force = false
	pushed := ocitest.Must(s.push(arm64))
	if _, root := s.at("team/app:v1"); root.Digest != original || len(pushed.Reduced) > 0 || len(pushed.Moved) != 1 {
		t.Errorf("the tag names %s, not %s, after %+v", root.Digest, original, pushed)
	}
	s.tagsSet()
	pushed = ocitest.Must(s.push(arm64))
	if tags := s.tagsSet(); pushed.Sent != 0 || tags != 0 {
		t.Errorf("a second push sent %d bytes and set %d tags", pushed.Sent, tags)
	}
}

func TestPushReadsEachArchiveOnceAndOutlastsFailures(t *testing.T) {
	if testing.Short() {
		t.Skip("it pushes a bundle several times")
	}
	built, _, _ := withApp(t, "amd64", images.Spec{Single: true}, 3<<20)
	source := count(built.Bundle)
	c, s := ocitest.Must(catalog.Read(t.Context(), built.Bundle)), newSite(t)
	source.want(t, 2)
	ocitest.Must(s.push(c))
	source.want(t, 2)
	ocitest.Must(s.push(c))
	source.want(t, 0)

	// Where nothing can be mounted, a second repository gets the same packed blobs.
	twin := find(t, c, pause)
	twin.Repository = "twin"
	c.Images = append(c.Images, twin)
	s = newSite(t)
	s.failUploads(3)
	pushed := ocitest.Must(s.push(c))
	if unused := s.failUploads(0); pushed.Mounted != 0 || unused != 0 {
		t.Errorf("pushed %+v, with %d failures to come", pushed, unused)
	}
	s.wantWhole(c)
}

func TestADamagedLayerMovesNoTag(t *testing.T) {
	built, c, _ := withApp(t, "amd64", images.Spec{Single: true}, 0)
	ocitest.FlipByte(t, oci.BlobPath(built.Dir, find(t, c, "quay.io/team/app:v1").Blobs[1].Digest))
	s := newSite(t)
	_, err := s.push(c)
	expect.Error(t, err, failure.Verification, "team/app", "checksum mismatch")
	if tags := s.tagsSet(); tags > 0 {
		t.Errorf("%d tags moved", tags)
	}
}
