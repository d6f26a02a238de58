package serve

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/pkg/store"
)

const (
	release  = "rke2: {version: v1.34.3+rke2r1}\n"
	appImage = "quay.io/team/app:v1"
	// runtime is the image of RKE2's that has the stand-in's payload.
	runtimeRepo, runtimeTag = "rancher/rke2-runtime", "v1.34.3-rke2r1"
)

// journal is a Log.
type journal struct {
	mutex sync.Mutex
	text  string
}

func (j *journal) Stepf(format string, args ...any) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.text += fmt.Sprintf(format+"\n", args...)
}

func (j *journal) Warnf(format string, args ...any) { j.Stepf("warning: "+format, args...) }

func (j *journal) has(text string) bool {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return strings.Contains(j.text, text)
}

// withApp builds a bundle that has appImage, with payload bytes in its layer and in each of RKE2's archives.
func withApp(t testing.TB, payload int) *buildtest.Built {
	p := buildtest.Empty(t)
	p.Registry.Publish(appImage, images.Spec{LayerSize: payload})
	p.SetProfile(release + "images: {include: [" + appImage + "]}")
	p.Publish(int64(payload))
	return p.MustBuild()
}

// served is a site on loopback.
type served struct {
	*Site
	t   testing.TB
	url string
	log *journal
}

func start(t testing.TB, built ...*buildtest.Built) served { return startIn(t, t.TempDir(), built...) }

func startIn(t testing.TB, scratchDir string, built ...*buildtest.Built) served {
	t.Helper()
	var bundles []*bundle.Bundle
	for _, b := range built {
		bundles = append(bundles, b.Bundle)
	}
	log := &journal{}
	site, err := New(t.Context(), bundles, scratchDir, log)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(site)
	t.Cleanup(func() {
		server.Close()
		if err := site.Close(); err != nil {
			t.Error(err)
		}
	})
	return served{site, t, server.URL, log}
}

type answer struct {
	status int
	header http.Header
	body   []byte
	// cut is why the body is not whole.
	cut error
}

// do takes headers as names and values in turn.
func (s served) do(method, path string, headers ...string) answer {
	request := ocitest.Must(http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{cut: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, body, err}
}

func (s served) get(path string, headers ...string) answer {
	s.t.Helper()
	a := s.do(http.MethodGet, path, headers...)
	if a.cut != nil || a.status/100 != 2 {
		s.t.Fatalf("GET %s: %d, %v: %.300s", path, a.status, a.cut, a.body)
	}
	return a
}

func decode[T any](s served, path string) (value T) {
	s.t.Helper()
	if err := json.Unmarshal(s.get(path).body, &value); err != nil {
		s.t.Fatal(err)
	}
	return value
}

func (s served) wantRefusal(a answer, status int, code string) {
	s.t.Helper()
	var body struct{ Errors []refusal }
	if err := json.Unmarshal(a.body, &body); err != nil || a.status != status || len(body.Errors) != 1 || body.Errors[0].Code != code || a.header.Get("Docker-Content-Digest") != "" {
		s.t.Errorf("got %d with %.300q, want %d with %s", a.status, a.body, status, code)
	}
}

func (s served) resolve(path string) store.Digest {
	s.t.Helper()
	a := s.get(path)
	digest := store.BlobOf(a.body).Digest
	if got := a.header.Get("Docker-Content-Digest"); got != string(digest) {
		s.t.Errorf("%s is said to be %s, and is %s", path, got, digest)
	}
	return digest
}

// layer returns the path and the descriptor of an image's first layer on amd64.
func (s served) layer(repo, reference string) (string, oci.Descriptor) {
	s.t.Helper()
	path := "/v2/" + repo + "/manifests/" + reference
	if index := decode[oci.Index](s, path); index.Manifests != nil {
		return s.layer(repo, string(index.Manifests[0].Digest))
	}
	d := decode[oci.Manifest](s, path).Layers[0]
	return "/v2/" + repo + "/blobs/" + string(d.Digest), d
}

func coreArchive(t testing.TB, built *buildtest.Built) oci.Descriptor {
	layers := ocitest.Must(built.Platform(t.Context(), "amd64")).Layers
	return layers[slices.IndexFunc(layers, func(d oci.Descriptor) bool {
		return strings.Contains(d.Annotations[oci.AnnotationTitle], "images-core")
	})]
}
