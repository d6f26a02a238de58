package serve

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/bundler/bundler/pkg/store"
)

func FuzzRequests(f *testing.F) {
	s := start(f, withApp(f, 100))
	for _, seed := range []string{
		"/v2/_catalog?n=1&last=a", "/v2/team/app/manifests/v1?ns=quay.io", "/v2/edge/tags/list?n=-1", "/rpm/edge/latest/../x", "/charts/index.yaml",
		"/v2/team/app/manifests/" + string(s.resolve("/v2/team/app/manifests/v1")),
	} {
		f.Add(seed, "")
		f.Add(seed, "bytes=1-5,-2")
	}
	f.Fuzz(func(t *testing.T, target, ranges string) {
		address, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
		request.URL = address
		request.Header.Set("Range", ranges)
		s.ServeHTTP(response, request)
		claimed := store.Digest(response.Header().Get("Docker-Content-Digest"))
		if response.Code >= 500 || response.Code == http.StatusOK && claimed != "" && claimed != store.BlobOf(response.Body.Bytes()).Digest {
			t.Errorf("%d, as %s: %.300q", response.Code, claimed, response.Body)
		}
	})
}
