package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	memory "github.com/google/go-containerregistry/pkg/registry"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// TestMain hides the user's Docker credentials. Tests that need their own call dockerConfig, and cannot be parallel.
func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "docker"))
	defer func() { _ = os.RemoveAll(dir) }()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "config.json"), []byte("{}"), 0o600), os.Setenv("DOCKER_CONFIG", dir)); err != nil {
		panic(err)
	}
	m.Run()
}

func must[T any](value T, err error) T { return ocitest.Must(value, err) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, kind failure.Kind, text string) {
	t.Helper()
	if got, _ := failure.KindOf(err); got != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want a %s that says %q", err, kind, text)
	}
}

func parseMirrors(texts ...string) (mirrors []Mirror) {
	for _, text := range texts {
		mirrors = append(mirrors, must(ParseMirror(text)))
	}
	return mirrors
}

func newRegistry(options ...memory.Option) http.Handler {
	return memory.New(append(options, memory.Logger(log.New(io.Discard, "", 0)))...)
}

func serve(t *testing.T, handler http.Handler) (host string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// fixture is a signed artifact in a layout, and a client that has no credentials.
type fixture struct {
	*Client
	t       *testing.T
	dir     string
	layout  *oci.Layout
	root    oci.Descriptor
	payload oci.Content
	signer  *sign.Signer
}

func newFixture(t *testing.T) *fixture {
	payload := make([]byte, 300<<10)
	must(rand.NewChaCha8([32]byte{}).Read(payload))
	f := &fixture{t: t, dir: filepath.Join(t.TempDir(), "edge"), signer: ocitest.NewSigner(t), payload: oci.NewContent("", payload)}
	f.layout, f.root = ocitest.Write(t, f.dir, payload, f.signer)
	f.connect(fetch.Options{}, Options{})
	return f
}

func (f *fixture) dockerConfig(text string) {
	dir := f.t.TempDir()
	check(f.t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(text), 0o600))
	f.t.Setenv("DOCKER_CONFIG", dir)
}

func (f *fixture) connect(network fetch.Options, o Options) {
	cache := must(store.Open(f.t.TempDir()))
	f.t.Cleanup(func() { _ = cache.Close() })
	network.Backoff, network.Attempts = time.Millisecond, 3
	f.Client = New(must(fetch.New(cache, network)), o)
}

func (f *fixture) push(ref string) (Pushed, error) {
	return f.Push(f.t.Context(), f.layout, f.root, must(imageref.Parse(ref)))
}

func (f *fixture) at(ref string) *Repository { return f.Repository(must(imageref.Parse(ref)), nil) }

func (f *fixture) verify(ref string) error {
	repository := f.at(ref)
	root, err := repository.Resolve(f.t.Context())
	if err != nil {
		return err
	}
	return ocitest.Verify(f.t, repository, root, f.signer.PublicKey())
}

func TestPushSendsOnlyWhatIsMissingAndSignaturesAccumulate(t *testing.T) {
	t.Parallel()
	for _, api := range []bool{false, true} {
		f := newFixture(t)
		ref := serve(t, newRegistry(memory.WithReferrersSupport(api))) + "/edge"
		totals := must(oci.VerifyContent(t.Context(), f.layout, f.root, nil))
		if got := must(f.push(ref)); got != (Pushed{Sent: totals.Bytes}) {
			t.Errorf("first push: %+v, want %d sent", got, totals.Bytes)
		}
		second := ocitest.NewSigner(t)
		for _, want := range []bool{true, false} {
			if added := must(oci.Sign(t.Context(), f.at(ref), f.root, second)); added != want {
				t.Errorf("added: %v, want %v", added, want)
			}
		}
		if got := must(f.push(ref)); got != (Pushed{Skipped: totals.Bytes}) {
			t.Errorf("second push: %+v, want %d skipped", got, totals.Bytes)
		}
		check(t, f.verify(ref+":latest"))
		check(t, ocitest.Verify(t, f.at(ref), f.root, second.PublicKey()))
		if _, err := f.at(ref + ":" + oci.ReferrersTag(f.root.Digest)).Resolve(t.Context()); errors.Is(err, ErrNotFound) != api {
			t.Errorf("the fallback tag, with referrers API %v: %v", api, err)
		}
	}
}

func TestAFailedPushMovesNoTag(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), faults.New(newRegistry())
	ref := serve(t, server) + "/edge:v1"
	_, err := f.push(ref + "@" + someDigest)
	wantError(t, err, failure.Input, string(f.root.Digest))

	server.Add(faults.Fault{Kind: faults.Status, Code: http.StatusForbidden, Path: "/manifests/sha256-"})
	_, err = f.push(ref)
	wantError(t, err, failure.Network, "403")
	if err := f.verify(ref); !errors.Is(err, ErrNotFound) {
		t.Errorf("after the signature was refused: %v", err)
	}

	file := oci.BlobPath(f.dir, f.payload.Digest)
	f.payload.Data[1000] ^= 1
	check(t, errors.Join(os.Remove(file), os.WriteFile(file, f.payload.Data, 0o644)))
	ref = serve(t, newRegistry()) + "/edge:v1"
	_, err = f.push(ref)
	wantError(t, err, failure.Verification, file)
	if err := f.verify(ref); !errors.Is(err, ErrNotFound) {
		t.Errorf("after a damaged blob: %v", err)
	}
}

func TestTransfersSurviveAFlakyLink(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), faults.New(newRegistry())
	ref, blob := serve(t, server)+"/edge", f.payload.Digest.Hex()
	server.Add(faults.Fault{Kind: faults.Status, Code: 503, Path: "/uploads/", Skip: 1, Times: 2}, faults.Fault{Kind: faults.Status, Code: 429, Path: "/manifests/", Times: 2})
	must(f.push(ref))

	server.Reset()
	server.Add(faults.Fault{Kind: faults.Cut, Path: blob, After: 32 << 10}, faults.Fault{Kind: faults.Status, Code: 503, Path: blob, Skip: 2, Times: 1})
	check(t, f.verify(ref))
	if sent := server.Bytes(blob); sent != f.payload.Size {
		t.Errorf("the server sent %d bytes for a blob of %d", sent, f.payload.Size)
	}

	server.Reset()
	server.Add(faults.Fault{Kind: faults.Cut, Path: blob, After: 32 << 10, Times: 1}, faults.Fault{Kind: faults.IgnoreRange})
	check(t, f.verify(ref))
	server.Add(faults.Fault{Kind: faults.Cut, Path: blob, After: 32 << 10})
	wantError(t, f.verify(ref), failure.Network, "gave up")
}

func TestFailuresAreToldApart(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), faults.New(newRegistry())
	ref := serve(t, server) + "/edge"
	must(f.push(ref))
	for _, c := range []struct {
		fault faults.Fault
		kind  failure.Kind
		text  string
	}{
		{faults.Fault{Kind: faults.Status, Code: 401}, failure.Network, "docker login"},
		{faults.Fault{Kind: faults.Status, Code: 403}, failure.Network, "403"},
		{faults.Fault{Kind: faults.Status, Code: 500}, failure.Network, "gave up"},
		{faults.Fault{Kind: faults.Status, Code: 500, Path: "/referrers/"}, failure.Network, "listing the signatures"},
		{faults.Fault{Kind: faults.Replace, Body: []byte("<html>")}, failure.Network, "is a registry"},
		{faults.Fault{Kind: faults.FlipBit, Path: "/manifests/sha256:", After: 9}, failure.Verification, "mismatch"},
		{faults.Fault{Kind: faults.FlipBit, Path: f.payload.Digest.Hex(), After: 9}, failure.Verification, "mismatch"},
	} {
		server.Reset()
		server.Add(c.fault)
		err := f.verify(ref)
		wantError(t, err, c.kind, c.text)
		if errors.Is(err, ErrNotFound) {
			t.Errorf("%v passes for not found", err)
		}
	}
	server.Reset()
	server.Add(faults.Fault{Kind: faults.Status, Code: 404, Path: f.payload.Digest.Hex()})
	wantError(t, f.verify(ref), failure.Verification, "is missing")
}

func TestReferrersAreReadFromEveryPage(t *testing.T) {
	t.Parallel()
	f, backend := newFixture(t), newRegistry(memory.WithReferrersSupport(true))
	ref := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, "/referrers/") || r.URL.Query().Has("last") {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Link", `<?last=1>; rel="next"`)
		fmt.Fprintf(w, `{"schemaVersion":2,"manifests":[{"digest":%q},{"digest":"sha512:00"}]}`, someDigest)
	})) + "/edge"
	must(f.push(ref))
	check(t, f.verify(ref))
}

func TestTheFallbackTagKeepsWhatARivalWrote(t *testing.T) {
	t.Parallel()
	f, backend := newFixture(t), newRegistry()
	rival := `{"digest":"` + someDigest + `","mediaType":"text/plain","size":1,"urls":["x"]}`
	var raced atomic.Bool
	ref := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/sha256-") && !raced.Swap(true) {
			r.Body = io.NopCloser(strings.NewReader(`{"schemaVersion":2,"manifests":[` + rival + `]}`))
		}
		backend.ServeHTTP(w, r)
	})) + "/edge"
	must(f.push(ref))
	check(t, f.verify(ref))
	if listing := must(f.at(ref).manifest(t.Context(), oci.ReferrersTag(f.root.Digest))); !bytes.Contains(listing.Data, []byte(rival)) {
		t.Errorf("the rival's entry is gone from %s", listing.Data)
	}
}

func TestLegacySignaturesAreMergedNotReplaced(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	repository := f.at(serve(t, newRegistry()) + "/edge")
	for _, signature := range []string{"a", "b", "a"} {
		layer := oci.Describe("application/vnd.dev.cosign.simplesigning.v1+json", nil)
		layer.Annotations = map[string]string{"dev.cosignproject.cosign/signature": signature}
		manifest := must(json.Marshal(oci.Manifest{SchemaVersion: 2, Config: layer, Layers: []oci.Descriptor{layer}}))
		check(t, repository.tagLegacy(t.Context(), oci.LegacyTag(f.root.Digest), oci.NewContent(oci.MediaTypeManifest, manifest)))
	}
	found := must(repository.Signatures(t.Context(), f.root))
	if merged := must(oci.ReadJSON[oci.Manifest](t.Context(), repository, found[0], 1<<20)); len(merged.Layers) != 2 {
		t.Errorf("got %+v, want two layers", merged)
	}
}

func TestMirrorsServeReadsOnly(t *testing.T) {
	t.Parallel()
	f, origin := newFixture(t), faults.New(newRegistry())
	host, mirror := serve(t, origin), serve(t, newRegistry())
	must(f.push(mirror + "/cache/edge:latest"))
	for _, to := range []string{mirror + "/cache", "file://" + filepath.Dir(f.dir)} {
		origin.Reset()
		f.connect(fetch.Options{Offline: strings.HasPrefix(to, "file")}, Options{Mirrors: parseMirrors(host + "=" + to)})
		check(t, f.verify(host+"/edge"))
		child := must(oci.ReadJSON[oci.Index](t.Context(), f.layout, f.root, 1<<20)).Manifests[0]
		if got := must(f.at(host + "/edge@" + string(child.Digest)).Resolve(t.Context())); got.Blob() != child.Blob() || !got.IsManifest() {
			t.Errorf("%s: a child by digest: %+v", to, got)
		}
		must(f.fetcher.Get(t.Context(), must(f.at(host+"/edge").Item(t.Context(), "layer", f.payload.Blob()))))
		for _, ref := range []string{"/edge:v9", "/other"} {
			if err := f.verify(host + ref); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "mirrored at") {
				t.Errorf("%s: %v", to, err)
			}
		}
		_, err := oci.Sign(t.Context(), f.at(host+"/edge"), f.root, ocitest.NewSigner(t))
		wantError(t, err, failure.Input, "only for reading")
		if n := origin.Requests(""); n != 0 {
			t.Errorf("%s: %d requests reached the origin", to, n)
		}
	}
	f.connect(fetch.Options{}, Options{Mirrors: parseMirrors(host + "=" + mirror + "/cache")})
	must(f.push(host + "/edge:v2"))
	must(f.Direct(must(imageref.Parse(host + "/edge:v2"))).Resolve(t.Context()))
	if err := f.verify(mirror + "/cache/edge:v2"); !errors.Is(err, ErrNotFound) {
		t.Errorf("the push reached the mirror: %v", err)
	}
}
