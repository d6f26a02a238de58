package fetch

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

func TestALongRetryAfterFailsAtTheFirstAnswer(t *testing.T) {
	t.Parallel()
	for retryAfter, want := range map[string]string{
		"301":                           "wait of 5m1s",
		"21600":                         "wait of 6h (Retry-After)",
		"36600":                         "wait of 10h10m (",
		"7200.5":                        "wait of 2h (",
		"9223372037":                    "more than a year",
		strings.Repeat("9", 40):         "more than a year",
		"Fri, 31 Dec 9999 23:59:59 GMT": "more than a year",
	} {
		for code, cause := range map[int]string{http.StatusTooManyRequests: "rate limit", http.StatusServiceUnavailable: "503", http.StatusForbidden: "403"} {
			up := start(t, serve(payload), faults.Fault{Kind: faults.Status, Code: code, RetryAfter: retryAfter})
			f := newFetcher(t, t.TempDir(), Options{MaxWait: time.Millisecond})
			_, err := f.Get(t.Context(), up.item())
			wantError(t, err, failure.Network, want, cause, "limit of 5m;", "log in", "mirror")
			_, err = f.Size(t.Context(), up.item())
			wantError(t, err, failure.Network, want)
			if n := up.Requests(""); n != 2 {
				t.Errorf("%d with %s: %d requests, want one for each call", code, retryAfter, n)
			}
		}
	}
}

func TestARetryAfterWithinTheLimitIsWaitedUpToMaxWait(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ maxWait, asked, want time.Duration }{
		{0, 12 * time.Second, 12 * time.Second},
		{0, RetryAfterLimit, 2 * time.Minute},
		{RetryAfterLimit, RetryAfterLimit, RetryAfterLimit},
		{3 * time.Hour, 2 * time.Hour, 2 * time.Hour},
	} {
		f := must(New(nil, Options{MaxWait: c.maxWait}))
		synctest.Test(t, func(t *testing.T) {
			began, attempts := time.Now(), 0
			check(t, f.Retry(t.Context(), "file", func(context.Context) error {
				attempts++
				if attempts > 1 {
					return nil
				}
				return &StatusError{Code: http.StatusTooManyRequests, RetryAfter: c.asked}
			}))
			if waited := time.Since(began); waited != c.want {
				t.Errorf("waited %s, want %s", waited, c.want)
			}
		})
	}
}

func TestALongRetryAfterStopsTheOtherDownloads(t *testing.T) {
	t.Parallel()
	stalled := make(chan struct{})
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/0" {
			close(stalled)
			<-r.Context().Done()
			return
		}
		<-stalled
		w.Header().Set("Retry-After", "21600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	var items []Item
	for i := range 20 {
		items = append(items, Item{URL: fmt.Sprintf("%s/%d", up.URL, i)})
	}
	_, err := newFetcher(t, t.TempDir(), Options{Jobs: 2, IdleTimeout: time.Hour}).All(t.Context(), items)
	wantError(t, err, failure.Network, "wait of 6h")
	if n := up.Requests(""); n != 2 {
		t.Errorf("%d requests, want only the two that were in progress", n)
	}
}
