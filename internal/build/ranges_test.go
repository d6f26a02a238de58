package build_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

func TestABuildRisksOneRangeOnAMirrorThatRefusesThem(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	t.Parallel()
	p := buildtest.Empty(t)
	p.SetProfile("rke2: {version: v1.34.3+rke2r1}")
	p.Publish(3 << 20)
	p.Upstream.Add(faults.Fault{Kind: faults.Throttle, Rate: 3 << 20})
	var ranges atomic.Int32
	upstream := httputil.NewSingleHostReverseProxy(ocitest.Must(url.Parse(p.Upstream.URL)))
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") == "" {
			upstream.ServeHTTP(w, r)
			return
		}
		ranges.Add(1)
		w.Header().Set("Retry-After", "21600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	t.Cleanup(mirror.Close)
	p.Mirror = mirror.URL
	p.MustBuild()
	if ranges.Load() > 1 {
		t.Errorf("the mirror was asked for %d ranges", ranges.Load())
	}
}
