package cli

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	memory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

func TestOutdatedReadsTheTagsOfAnOCIChart(t *testing.T) {
	t.Parallel()
	registry := faults.New(memory.New(memory.Logger(log.New(io.Discard, "", 0))))
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String() + "/charts/web"
	a := newAging(t, "rke2: {version: v1.34}\naddons: [{name: web, chart: 'oci://"+address+"', version: 1.x}, {name: fixed, chart: 'oci://"+address+":1.0.0'}]")
	push := func(version, description string) {
		archive := ocitest.Must(upstream.PackChart(map[string]string{"Chart.yaml": "apiVersion: v2\nname: web\nversion: " + version + "\ndescription: " + description}))
		chart := ocitest.Must(mutate.AppendLayers(empty.Image, static.NewLayer(archive, "application/vnd.cncf.helm.chart.content.v1.tar+gzip")))
		a.Must(remote.Write(ocitest.Must(name.ParseReference(address+":"+version)), chart))
	}
	push("1.0.0", "first")
	a.run(0, "lock")
	a.wantItems(a.items(0, "--check"), map[string]string{"web": "current", "fixed": "current"})
	push("1.0.0", "second")
	push("1.1.0", "first")
	push("2.0.0", "first")
	registry.Reset()
	a.wantItems(a.items(0), map[string]string{"web": "outdated 1.0.0 1.1.0 2.0.0$", "fixed": "outdated 1.0.0 1.0.0 2.0.0 .*published again"})
	if n := registry.Requests("/blobs/"); n > 0 {
		t.Errorf("outdated asked for %d blobs", n)
	}
	registry.Add(faults.Fault{Kind: faults.Status, Code: http.StatusForbidden, Path: "/tags/list"})
	a.wantItems(a.items(4), map[string]string{"web": "unknown 1.0.0  $", "fixed": "unknown 1.0.0 1.0.0 $"})
	push("1.0.0", "first")
	registry.Reset()
	registry.Add(faults.Fault{Kind: faults.Status, Code: http.StatusNotFound, Path: "/tags/list"})
	a.wantItems(a.items(4), map[string]string{"web": "unknown 1.0.0  $", "fixed": "unchecked 1.0.0 1.0.0 .*lists no versions"})
}
