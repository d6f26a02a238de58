//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
)

const largePayload = 12 << 20

// buildLarge builds out/oci with blobs of largePayload bytes and more, and returns its size.
func (w *workspace) buildLarge() (size int64) {
	const tag = "v1.34.4+rke2r1"
	if err := w.upstream.Release(upstream.Release{Tag: tag, Payload: largePayload}); err != nil {
		w.t.Fatal(err)
	}
	w.run(w.buildArgs(strings.Replace(profileHead, rke2Tag, tag, 1))...)
	return w.sizeOf("out/oci/blobs/sha256/*")
}

func (w *workspace) sizeOf(pattern string) (size int64) {
	for _, file := range ocitest.Must(filepath.Glob(w.path(pattern))) {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size
}

// startBufferingProxy passes on only requests that have arrived whole, as nginx does by default.
func startBufferingProxy(t testing.TB, host string) string {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestPushToARealRegistryOverALinkThatDrops(t *testing.T) {
	w, host := newWorkspace(t), startRegistry(t)
	size := w.buildLarge()
	for name, c := range map[string]struct {
		behind       string
		after, extra int64
		cuts         int
	}{
		"steady":   {behind: host},
		"buffered": {behind: startBufferingProxy(t, host), after: 9 << 20, cuts: 1, extra: 1 << 20},
		// On its own, this registry keeps nothing of an upload that was cut.
		"once":  {behind: host, after: 9 << 20, cuts: 1, extra: 9 << 20},
		"often": {behind: host, after: 1 << 20, cuts: -1, extra: size / 2},
	} {
		link := faults.StartLink(t, c.behind)
		link.Up.Cut(c.after, c.cuts)
		ref := link.Address + "/" + name + ":v1"
		said := ocitest.Must(w.command("push", "out/oci", ref).CombinedOutput())
		sent := link.Up.Bytes()
		t.Logf("%s: %d bytes for a bundle of %d", name, sent, size)
		if sent > size+c.extra+128<<10 || strings.Contains(string(said), "trying again") != (c.cuts != 0) || strings.Contains(string(said), "_state") {
			t.Errorf("%s: too many bytes, or wrong warnings:\n%s", name, said)
		}
		w.run("verify", host+"/"+name+":v1", "--key", "edge.pub")
		if w.run("push", "out/oci", ref); link.Up.Bytes()-sent > 64<<10 {
			t.Errorf("%s: pushing again took %d bytes", name, link.Up.Bytes()-sent)
		}
	}
}

func TestAStoppedPullGoesOnFromARealRegistry(t *testing.T) {
	w, host := newWorkspace(t), startRegistry(t)
	size := w.buildLarge()
	w.run("push", "out/oci", host+"/edge:v1")
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		link, dir := faults.StartLink(t, host), signal.String()
		pull := []string{"pull", link.Address + "/edge:v1", dir, "--key", "edge.pub"}
		const stallAt = largePayload / 2
		link.Down.Stall(stallAt)
		cmd := w.command(pull...)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(15 * time.Second); w.sizeOf(dir+"/.bundler-tmp-part*") < stallAt-64<<10; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the pull wrote no parts")
			}
		}
		if err := cmd.Process.Signal(signal); err != nil || cmd.Wait() == nil {
			t.Fatalf("the pull was not stopped: %v", err)
		}

		held := w.sizeOf(dir + "/.bundler-tmp-part*")
		for _, lacks := range []int64{size - held, 0} {
			link := faults.StartLink(t, host)
			pull[1] = link.Address + "/edge:v1"
			if said := w.run(pull...); !strings.Contains(said, "MiB\ndigest") || link.Down.Bytes() > lacks+256<<10 {
				t.Errorf("%s: %d bytes came where %d were lacking:\n%s", signal, link.Down.Bytes(), lacks, said)
			}
		}
		w.run("verify", dir, "--key", "edge.pub")
		if left := append(ocitest.Must(filepath.Glob(w.path(".bundler*"))), ocitest.Must(filepath.Glob(w.path(dir+"/.*")))...); len(left) > 0 {
			t.Errorf("%s: left behind: %v", signal, left)
		}
	}
}

// BenchmarkPushAgainstOnePUT alternates a push with a bare upload of its payload, read and verified alike.
func BenchmarkPushAgainstOnePUT(b *testing.B) {
	b.Setenv("DOCKER_CONFIG", b.TempDir())
	host, data := startRegistry(b), make([]byte, 256<<20)
	client := registry.New(ocitest.Must(fetch.New(nil, fetch.Options{})), registry.Options{})
	send := func(method, address string, body io.Reader, size int64) string {
		req := ocitest.Must(http.NewRequestWithContext(b.Context(), method, address, body))
		req.ContentLength = size
		resp, err := new(http.Transport).RoundTrip(req)
		if err != nil || resp.StatusCode/100 != 2 {
			b.Fatal(resp, err)
		}
		defer resp.Body.Close()
		return resp.Header.Get("Location")
	}
	// Each upload is of new content, which the registry has to store.
	timed := func(upload func(*oci.Layout, oci.Descriptor, oci.Descriptor)) time.Duration {
		ocitest.Must(rand.Read(data[:32]))
		layout, root := ocitest.Write(b, filepath.Join(b.TempDir(), "oci"), data)
		payload := oci.Describe("", data)
		began := time.Now()
		upload(layout, root, payload)
		return time.Since(began)
	}
	var ours, bare time.Duration
	for b.Loop() {
		ours += timed(func(layout *oci.Layout, root, _ oci.Descriptor) {
			ocitest.Must(client.Push(b.Context(), layout, root, ocitest.Must(imageref.Parse(host+"/edge"))))
		})
		bare += timed(func(layout *oci.Layout, _, payload oci.Descriptor) {
			location := send(http.MethodPost, "http://"+host+"/v2/edge/blobs/uploads/", nil, 0)
			send(http.MethodPut, location+"&digest="+string(payload.Digest), ocitest.Must(layout.Open(b.Context(), payload)), payload.Size)
		})
	}
	b.ReportMetric(ours.Seconds()/bare.Seconds(), "x-one-PUT")
	b.ReportMetric(float64(b.N*len(data)>>20)/ours.Seconds(), "MiB/s")
}
