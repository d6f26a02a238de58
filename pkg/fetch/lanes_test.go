package fetch

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/pkg/store"
)

// From a capped server, long takes 20 s over one connection, or three rounds of pieces.
var (
	long   = noise(2, 5<<20+12345)
	capped = faults.Fault{Kind: faults.Throttle, Rate: 256 << 10}
)

// These count the requests before the first round of pieces, and those before the first connection is closed.
const (
	beforePieces   = 2
	beforeHandover = beforePieces + 8
)

func (u upstream) long() Item {
	return Item{URL: u.URL + "/long", Digest: store.BlobOf(long).Digest, Size: int64(len(long))}
}

func wantFreeLanes(t testing.TB, f *Fetcher) {
	t.Helper()
	if len(f.lanes) != cap(f.lanes) {
		t.Errorf("%d of %d lanes are free", len(f.lanes), cap(f.lanes))
	}
}

func TestASlowFileComesOverSeveralConnections(t *testing.T) {
	t.Parallel()
	for name, pinned := range map[string]bool{"pinned": true, "by its ETag": false} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(b bubble) {
				up, told := b.start(serve(long), capped), &recorder{}
				it := up.long()
				if !pinned {
					it = Item{URL: it.URL}
				}
				f := b.fetcher(Options{Progress: told})
				fetched(b.T, f, it, long)
				if up.Requests("") != beforePieces+3*8 || len(told.causes) > 0 || f.Stats().Downloaded != int64(len(long)) {
					b.Errorf("%d requests, retries for %v, and %+v", up.Requests(""), told.causes, f.Stats())
				}
				if sent := up.Bytes(""); sent > int64(len(long))*102/100 {
					b.Errorf("the server sent %d bytes for %d", sent, len(long))
				}
			})
		})
	}
}

func TestASlowFileKeepsToOneConnection(t *testing.T) {
	t.Parallel()
	noValidator := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(long))
	}
	for name, c := range map[string]struct {
		handler  http.HandlerFunc
		jobs     int
		unpinned bool
	}{
		"with one job":                     {handler: serve(long), jobs: 1},
		"if nothing would notice a change": {handler: noValidator, unpinned: true},
		"if no ranges are offered":         {handler: func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(long) }},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(b bubble) {
				up := b.start(c.handler, capped)
				it := up.long()
				if c.unpinned {
					it = Item{URL: it.URL}
				}
				fetched(b.T, b.fetcher(Options{Jobs: c.jobs}), it, long)
				if up.Requests("") != 1 {
					b.Errorf("%d requests", up.Requests(""))
				}
			})
		})
	}
}

func TestAServerThatRefusesMoreConnectionsCostsNoRetry(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]faults.Fault{
		"429":           {Kind: faults.Status, Code: http.StatusTooManyRequests, RetryAfter: "21600"},
		"403":           {Kind: faults.Status, Code: http.StatusForbidden},
		"ignores Range": {Kind: faults.IgnoreRange},
		"cuts":          {Kind: faults.Cut, After: 1000},
		"503":           {Kind: faults.Status, Code: http.StatusServiceUnavailable},
		"stalls":        {Kind: faults.Stall},
	} {
		for stage, skip := range map[string]int{"the probe": 1, "the pieces": beforePieces} {
			t.Run(name+" for "+stage, func(t *testing.T) {
				inBubble(t, func(b bubble) {
					fault := fault
					fault.Skip = skip
					up, told := b.start(serve(long), capped, fault), &recorder{}
					fetched(b.T, b.fetcher(Options{Progress: told}), up.long(), long)
					if n := up.Requests(""); n <= skip || n > beforePieces+pieceTries*9 || len(told.causes) > 0 {
						b.Errorf("%d requests, and retries for %v", n, told.causes)
					}
				})
			})
		}
	}
}

func TestAFaultInALaterRangeIsSurvived(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault faults.Fault
		cause string
		wait  time.Duration
	}{
		"no bytes":      {faults.Fault{Kind: faults.Cut}, "closed early", 0},
		"a flipped bit": {faults.Fault{Kind: faults.FlipBit, After: 1000}, "starting over", 0},
		"a whole file":  {faults.Fault{Kind: faults.IgnoreRange}, "did not send the range", 0},
		"429":           {faults.Fault{Kind: faults.Status, Code: http.StatusTooManyRequests, RetryAfter: "12"}, "429", 12 * time.Second},
		"a bare 429":    {faults.Fault{Kind: faults.Status, Code: http.StatusTooManyRequests}, "429", 0},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(b bubble) {
				c.fault.Skip, c.fault.Times = beforeHandover, 1
				up, told := b.start(serve(long), capped, c.fault), &recorder{}
				fetched(b.T, b.fetcher(Options{Progress: told}), up.long(), long)
				if len(told.causes) != 1 || !strings.Contains(told.causes[0].Error(), c.cause) || told.waits[0] != c.wait {
					b.Errorf("retries for %v after %v", told.causes, told.waits)
				}
			})
		})
	}
}

func TestACutRangeIsResumedAndTheOthersAreKept(t *testing.T) {
	inBubble(t, func(b bubble) {
		up, told := b.start(serve(long), capped, faults.Fault{Kind: faults.Cut, After: 100 << 10, Skip: beforeHandover, Times: 1}), &recorder{}
		fetched(b.T, b.fetcher(Options{Progress: told}), up.long(), long)
		if up.Requests("") != beforePieces+3*8+1 || up.Bytes("") > int64(len(long))*102/100 || len(told.causes) > 0 {
			b.Errorf("%d requests for %d bytes, and retries for %v", up.Requests(""), up.Bytes(""), told.causes)
		}
	})
}

func TestALongRetryAfterForALaterRangeEndsTheDownload(t *testing.T) {
	inBubble(t, func(b bubble) {
		limited := faults.Fault{Kind: faults.Status, Code: http.StatusTooManyRequests, RetryAfter: "21600", Skip: beforeHandover}
		up, told := b.start(serve(long), capped, limited), &recorder{}
		_, err := b.fetcher(Options{Progress: told}).Get(b.Context(), up.long())
		wantError(b.T, err, failure.Network, "wait of 6h")
		if len(told.causes) > 0 {
			b.Errorf("tried again after %v", told.causes)
		}
	})
}

func TestAfterACutBeforeTheHandoverOneConnectionGoesOn(t *testing.T) {
	inBubble(t, func(b bubble) {
		// The cut comes once the pieces are under way, and before the first connection reaches them.
		up, told := b.start(serve(long), capped, faults.Fault{Kind: faults.Cut, After: 200 << 10, Times: 1}), &recorder{}
		requests := 0
		told.onUpdate = func(have int64) {
			if have < 1<<20 {
				requests = up.Requests("")
			}
		}
		fetched(b.T, b.fetcher(Options{Progress: told}), up.long(), long)
		if requests != beforeHandover+1 || len(told.causes) != 1 {
			b.Errorf("%d requests for the first MiB, and retries for %v", requests, told.causes)
		}
	})
}

func TestAFailedConnectionAfterProgressIsNotAnUnreachableHost(t *testing.T) {
	t.Parallel()
	f, tries := newFetcher(t, t.TempDir(), Options{}), 0
	check(t, f.retry(t.Context(), "file", func(context.Context) error {
		if tries++; tries <= 1+unreachableAttempts {
			return transient{unreachable{io.ErrClosedPipe}}
		}
		return nil
	}, func() bool { return tries == 1 }))
}

func TestAFileThatChangesBetweenRangesIsNotMixed(t *testing.T) {
	inBubble(t, func(b bubble) {
		changed := noise(3, len(long))
		versions := map[bool]http.HandlerFunc{false: serve(long), true: serve(changed)}
		var requests atomic.Int32
		up := b.start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("If-Range")
			versions[requests.Add(1) > beforeHandover](w, r)
		}), capped)
		fetched(b.T, b.fetcher(Options{}), Item{URL: up.URL}, changed)
	})
}

func TestRangesGoWhereTheRedirectLedUntilThatExpires(t *testing.T) {
	inBubble(t, func(b bubble) {
		var requests, redirects atomic.Int32
		file := serve(long)
		cdn := b.start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				b.Error("the credentials left their host")
			}
			if requests.Add(1) > beforeHandover && r.URL.RawQuery == "old" {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			file(w, r)
		}), capped)
		front := b.start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case redirects.Add(1) == 1:
				http.Redirect(w, r, cdn.URL+"?old", http.StatusFound)
			case requests.Load() > beforeHandover:
				http.Redirect(w, r, cdn.URL+"?new", http.StatusFound)
			default:
				b.Error("the first host was asked again while its address held")
			}
		}))
		it, told := front.long(), &recorder{}
		it.Auth = &Credentials{"me", "secret"}
		fetched(b.T, b.fetcher(Options{Progress: told}), it, long)
		if redirects.Load() < 2 || len(told.causes) > 0 {
			b.Errorf("%d redirects, and retries for %v", redirects.Load(), told.causes)
		}
	})
}

func TestAnInterruptedSpreadKeepsWhatItHas(t *testing.T) {
	inBubble(t, func(b bubble) {
		up := b.start(serve(long), capped)
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		f := b.fetcher(Options{Progress: &recorder{onUpdate: func(have int64) {
			if have > 3<<20 {
				cancel()
			}
		}}})
		_, err := f.Get(ctx, up.long())
		wantError(b.T, err, context.Canceled)
		wantFreeLanes(b.T, f)
		fetched(b.T, f, up.long(), long)
		if f.Stats().Reused <= 3<<20 || up.Requests("") < beforeHandover {
			b.Errorf("%+v, in %d requests", f.Stats(), up.Requests(""))
		}
	})
}
