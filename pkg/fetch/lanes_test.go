package fetch

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/pkg/store"
)

// long is no multiple of a piece. Through slowFirst alone, it takes over a second.
var (
	long      = noise(2, 5<<20+12345)
	slowFirst = faults.Fault{Kind: faults.Throttle, Rate: 4 << 20, Times: 1}
)

func (u upstream) long() Item {
	return Item{URL: u.URL + "/long", Digest: store.BlobOf(long).Digest, Size: int64(len(long))}
}

func wantFreeLanes(t *testing.T, f *Fetcher) {
	t.Helper()
	if len(f.lanes) != cap(f.lanes) {
		t.Errorf("%d of %d lanes are free", len(f.lanes), cap(f.lanes))
	}
}

func TestASlowFileComesOverSeveralConnections(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	for name, pinned := range map[string]bool{"pinned": true, "by its ETag": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// No range is answered until four are asked for at once.
			var asked atomic.Int32
			together := make(chan struct{})
			up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Range") != "" {
					if asked.Add(1) == 4 {
						close(together)
					}
					select {
					case <-together:
					case <-r.Context().Done():
					}
				}
				serve(long)(w, r)
			}), slowFirst)
			it, told := up.long(), &recorder{}
			if !pinned {
				it = Item{URL: it.URL}
			}
			f := newFetcher(t, t.TempDir(), Options{Progress: told})
			fetched(t, f, it, long)
			if asked.Load() < 4 || len(told.causes) > 0 || f.Stats().Downloaded != int64(len(long)) {
				t.Errorf("%d ranges, retries for %v, and %+v", asked.Load(), told.causes, f.Stats())
			}
			wantFreeLanes(t, f)
		})
	}
}

func TestASlowFileKeepsToOneConnection(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	noValidator := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(long)))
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
			t.Parallel()
			up := start(t, c.handler, slowFirst)
			it := up.long()
			if c.unpinned {
				it = Item{URL: it.URL}
			}
			if fetched(t, newFetcher(t, t.TempDir(), Options{Jobs: c.jobs}), it, long); up.Requests("") != 1 {
				t.Errorf("%d requests", up.Requests(""))
			}
		})
	}
}

func TestAServerThatRefusesMoreConnectionsCostsNoRetry(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	for name, fault := range map[string]faults.Fault{
		"429":           {Kind: faults.Status, Code: http.StatusTooManyRequests},
		"403":           {Kind: faults.Status, Code: http.StatusForbidden},
		"ignores Range": {Kind: faults.IgnoreRange},
		"cuts":          {Kind: faults.Cut, After: 1000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fault.Skip = 1
			up, told := start(t, serve(long), slowFirst, fault), &recorder{}
			f := newFetcher(t, t.TempDir(), Options{Progress: told})
			fetched(t, f, up.long(), long)
			if n := up.Requests(""); n < 2 || n > 1+2*cap(f.lanes) || len(told.causes) > 0 {
				t.Errorf("%d requests, and retries for %v", n, told.causes)
			}
			wantFreeLanes(t, f)
		})
	}
}

func TestAFaultInALaterRangeIsSurvived(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	for name, c := range map[string]struct {
		fault faults.Fault
		cause string
		wait  time.Duration
	}{
		"a cut":         {faults.Fault{Kind: faults.Cut, After: 1000}, "closed early", 0},
		"a flipped bit": {faults.Fault{Kind: faults.FlipBit, After: 1000}, "starting over", 0},
		"a whole file":  {faults.Fault{Kind: faults.IgnoreRange}, "did not send the range", 0},
		"429":           {faults.Fault{Kind: faults.Status, Code: http.StatusTooManyRequests, RetryAfter: "12"}, "429", 5 * time.Millisecond},
		"a bare 429":    {faults.Fault{Kind: faults.Status, Code: http.StatusTooManyRequests}, "429", 5 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The ninth range is asked for only once the first has been taken.
			c.fault.Skip, c.fault.Times = 9, 1
			up, told := start(t, serve(long), slowFirst, c.fault), &recorder{}
			f := newFetcher(t, t.TempDir(), Options{Progress: told, MaxWait: 5 * time.Millisecond})
			fetched(t, f, up.long(), long)
			if len(told.causes) != 1 || !strings.Contains(told.causes[0].Error(), c.cause) || told.waits[0] != c.wait {
				t.Errorf("retries for %v after %v", told.causes, told.waits)
			}
			wantFreeLanes(t, f)
		})
	}
}

// watchRanges serves long, and counts the requests for a piece that follow one for all of the rest.
func watchRanges(late *atomic.Int32) http.HandlerFunc {
	var resumed atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("Range"), "-") {
			resumed.Store(true)
			// Slow enough to be spread again.
			slowed := faults.New(serve(long))
			slowed.Add(faults.Fault{Kind: faults.Throttle, Rate: 3 << 20})
			slowed.ServeHTTP(w, r)
			return
		}
		if resumed.Load() {
			late.Add(1)
		}
		serve(long)(w, r)
	}
}

func TestAfterACutBeforeTheHandoverOneConnectionGoesOn(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	t.Parallel()
	// The first answer is cut once the pieces are under way, and before it reaches them.
	var late atomic.Int32
	pieces, spreading := watchRanges(&late), make(chan struct{})
	began := sync.OnceFunc(func() { close(spreading) })
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			began()
			pieces(w, r)
			return
		}
		w.Header().Set("Accept-Ranges", "bytes")
		w.Header().Set("Content-Length", strconv.Itoa(len(long)))
		for part := range slices.Chunk(long, 1<<10) {
			_, _ = w.Write(part)
			check(t, http.NewResponseController(w).Flush())
			select {
			case <-spreading:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}))
	f := newFetcher(t, t.TempDir(), Options{})
	// Those of the first attempt may arrive late.
	if fetched(t, f, up.long(), long); int(late.Load()) > cap(f.lanes) {
		t.Errorf("%d pieces were asked for after the cut", late.Load())
	}
}

func TestARefusedPieceEndsTheSpreadHoweverLate(t *testing.T) {
	t.Parallel()
	paid := &parallelReader{failed: true, delivered: breakEvenPieces}
	if !paid.backfired(transient{&StatusError{Code: http.StatusTooManyRequests}}) || paid.backfired(transient{io.ErrUnexpectedEOF}) {
		t.Error("lanes that have paid should be tried again after a cut, and not after a refusal")
	}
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
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	t.Parallel()
	changed := noise(3, len(long))
	var requests atomic.Int32
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("If-Range")
		serve(map[bool][]byte{false: long, true: changed}[requests.Add(1) > 9])(w, r)
	}), slowFirst)
	fetched(t, newFetcher(t, t.TempDir(), Options{}), Item{URL: up.URL}, changed)
}

func TestRangesGoWhereTheRedirectLedUntilThatExpires(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	t.Parallel()
	var requests, redirects atomic.Int32
	cdn := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the credentials left their host")
		}
		if requests.Add(1) > 9 && r.URL.RawQuery == "old" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		serve(long)(w, r)
	}), slowFirst)
	front := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case redirects.Add(1) == 1:
			http.Redirect(w, r, cdn.URL+"?old", http.StatusFound)
		case requests.Load() > 9:
			http.Redirect(w, r, cdn.URL+"?new", http.StatusFound)
		default:
			t.Error("the first host was asked again while its address held")
		}
	}))
	it, told := front.long(), &recorder{}
	it.Auth = &Credentials{"me", "secret"}
	if fetched(t, newFetcher(t, t.TempDir(), Options{Progress: told}), it, long); redirects.Load() < 2 || len(told.causes) > 0 {
		t.Errorf("%d redirects, and retries for %v", redirects.Load(), told.causes)
	}
}

func TestAnInterruptedSpreadKeepsWhatItHas(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads over a throttled connection")
	}
	t.Parallel()
	up := start(t, serve(long), slowFirst)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f := newFetcher(t, t.TempDir(), Options{Progress: &recorder{onUpdate: func(have int64) {
		if have > 3<<20 {
			cancel()
		}
	}}})
	_, err := f.Get(ctx, up.long())
	wantError(t, err, context.Canceled)
	wantFreeLanes(t, f)
	if fetched(t, f, up.long(), long); f.Stats().Reused <= 3<<20 || up.Requests("") < 4 {
		t.Errorf("%+v, in %d requests", f.Stats(), up.Requests(""))
	}
}

func TestOnlyASlowConnectionWithMuchLeftIsSlow(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		read, work time.Duration // in each round
		bytes      int
		rest       int64
		want       bool
	}{
		"a distant server": {10 * ms, 0, 64 << 10, 1 << 30, true},
		"a fast server":    {ms, 0, 256 << 10, 1 << 30, false},
		"a slow disk":      {ms, 9 * ms, 64 << 10, 1 << 30, false},
		"a small file":     {10 * ms, 0, 1 << 10, 1 << 20, false},
		"nearly done":      {10 * ms, 0, 256 << 10, 4 << 20, false},
	} {
		var g gauge
		now, got := time.Unix(1, 0), false
		for range 500 {
			got = g.slow(now, now.Add(c.read), c.bytes, c.rest) || got
			now = now.Add(c.read + c.work)
		}
		if got != c.want {
			t.Errorf("%s: slow is %v", name, got)
		}
	}
}
