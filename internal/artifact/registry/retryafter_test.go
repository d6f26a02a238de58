package registry

import (
	"net/http"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

func TestALongRetryAfterEndsAPullAtOnce(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/token", "/manifests/", "/blobs/"} {
		f := newFixture(t)
		guarded, _ := f.secondRegistry()
		limited := faults.New(guarded)
		ref := serve(t, vanity("http://"+serve(t, limited))) + "/edge"
		limited.Add(faults.Fault{Kind: faults.Status, Path: path, Code: http.StatusTooManyRequests, RetryAfter: "21600"})
		_, err := f.at(ref).Resolve(t.Context())
		if err == nil {
			_, err = f.at(ref).Open(t.Context(), f.payload.Descriptor)
		}
		wantError(t, err, failure.Network, "wait of 6h")
		if n := limited.Requests(path); n != 1 {
			t.Errorf("%d requests for %s, want 1", n, path)
		}
	}
}

func TestALongRetryAfterEndsAnUploadAtOnce(t *testing.T) {
	t.Parallel()
	for _, method := range []string{http.MethodPost, http.MethodPatch, http.MethodPut} {
		for _, code := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
			f, server, limited := newFixture(t), &uploads{requests: map[string]int{}}, 0
			server.answer = func(r *http.Request, _ int) int {
				if r.Method != method && limited == 0 {
					return 0
				}
				limited++
				return code
			}
			host := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Retry-After", "7200")
				server.ServeHTTP(w, r)
			}))
			err := f.at(host+"/edge").putContent(t.Context(), oci.NewContent("", make([]byte, smallBlob+1)))
			wantError(t, err, failure.Network, "wait of 2h")
			server.mu.Lock()
			if limited != 1 {
				t.Errorf("%d requests after %d for a %s", limited-1, code, method)
			}
			server.mu.Unlock()
		}
	}
}

func TestALongRetryAfterForAMountIsNotTakenForARefusalToMount(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), faults.New(newRegistry())
	server.Add(faults.Fault{Kind: faults.Status, Code: http.StatusTooManyRequests, RetryAfter: "7200"})
	_, err := f.at(serve(t, server)+"/edge").mount(t.Context(), f.payload.Descriptor, "other")
	wantError(t, err, failure.Network, "wait of 2h")
}
