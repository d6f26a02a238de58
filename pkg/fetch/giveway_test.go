package fetch

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
)

func fixed(d time.Duration) func(size, from int64) time.Duration {
	return func(_, _ int64) time.Duration { return d }
}

func copiesTheFile(size, _ int64) time.Duration { return timeAt(100*mib, size) }
func readsUpTo(_, from int64) time.Duration     { return timeAt(20*mib, from) }

// servers are the kinds that ranges must not be slower on. Where they should gain, most is the part of one job's time
// that the longest single file may take.
var servers = []struct {
	name string
	model
	most float64
}{
	{"capped", model{each: 4 * mib, delay: 50 * ms}, 0.22},
	{"capped and distant", model{each: 2 * mib, delay: 200 * ms}, 0.22},
	{"capped after a slow start", model{each: 2 * mib, delay: 200 * ms, roundTrip: 100 * ms}, 0.4},
	{"capped after a burst", model{each: 4 * mib, burst: mib, delay: 20 * ms}, 0.22},
	{"capped in total too", model{each: 4 * mib, total: 12 * mib, delay: 20 * ms}, 0.45},
	{"capped, with a little work for each request", model{each: 4 * mib, work: fixed(100 * ms)}, 0.5},
	{"copies the file", model{each: 16 * mib, work: copiesTheFile}, 0},
	{"copies the file and sends nothing meanwhile", model{total: 16 * mib, work: copiesTheFile, stalls: true}, 0},
	{"pauses briefly for each request", model{total: 16 * mib, work: fixed(10 * ms), stalls: true}, 0},
	{"has a long delay", model{each: 32 * mib, delay: 500 * ms}, 0},
	{"reads up to the offset", model{each: 8 * mib, work: readsUpTo}, 0},
	{"serves one request at a time", model{each: 8 * mib, queueAbove: 1, delay: 10 * ms}, 0},
	{"serves two at a time", model{each: 8 * mib, queueAbove: 2, delay: 10 * ms}, 0.7},
	{"capped in total", model{total: 8 * mib, delay: 100 * ms}, 0},
	{"refuses a second connection", model{each: mib, refuseAbove: 1, delay: 10 * ms}, 0},
	{"refuses a fifth connection", model{each: 8 * mib, refuseAbove: 4, delay: 10 * ms, retryAfter: "1"}, 0},
	{"limits requests by the second", model{each: 4 * mib, quota: 12, period: time.Second, retryAfter: "1"}, 0},
	{"outruns the disk", model{each: 500 * mib, disk: 8 * mib, work: fixed(100 * ms)}, 0},
}

// simulate runs download on a simulated clock, so that the result does not depend on the machine.
func (m model) simulate(t *testing.T, sizes string, jobs int, asBlobs bool) (o outcome) {
	synctest.Test(t, func(t *testing.T) { o = m.download(t, sizes, jobs, asBlobs) })
	return o
}

func TestRangesAreNeverMuchSlowerThanOneJob(t *testing.T) {
	if testing.Short() {
		t.Skip("stores 2 GiB")
	}
	t.Parallel()
	for _, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			for _, c := range []struct {
				sizes   string
				asBlobs bool
				most    float64
			}{{"5", false, 0}, {"24", false, server.most}, {"12 5 3 3 1", true, 0}} {
				if c.most == 0 {
					c.most = 1.2
				}
				one, got := server.simulate(t, c.sizes, 1, c.asBlobs), server.simulate(t, c.sizes, 4, c.asBlobs)
				if got.took.Seconds() > c.most*one.took.Seconds() || got.excess > 0.03 {
					t.Errorf("files of %s MiB: %+v, and with one job %+v", c.sizes, got, one)
				}
			}
		})
	}
}

func TestRangesGiveWayWhenAServerWearsOut(t *testing.T) {
	t.Parallel()
	// From the second round of pieces on, each request takes longer than a piece would on one connection.
	server := model{each: mib / 4, work: fixed(2 * time.Second), worn: beforeHandover}
	got := server.simulate(t, "16", 4, false)
	if got.requests > 50 || got.excess > 0.03 || got.took > 64*time.Second*12/10 {
		t.Errorf("%+v, where pieces to the end would take 65 requests and two minutes", got)
	}
}

func TestTheFirstConnectionIsKeptIfItWasSlowOnlyAtFirst(t *testing.T) {
	t.Parallel()
	server := model{each: 4 * mib, total: 100 * mib, cappedFor: 400 * ms, work: fixed(50 * ms)}
	one, got := server.simulate(t, "24", 1, false), server.simulate(t, "24", 4, false)
	if got.requests < beforeHandover || got.took > one.took*12/10 {
		t.Errorf("%+v, and with one job %+v", got, one)
	}
}

func TestRangesGiveWayWhenOneConnectionHasBecomeFast(t *testing.T) {
	t.Parallel()
	server := model{each: mib / 4, total: 8 * mib, cappedFor: 2 * time.Second, delay: 300 * ms}
	if got := server.simulate(t, "24", 4, false); got.requests > 60 || got.excess > 0.03 {
		t.Errorf("%+v, where pieces to the end would take about a hundred requests", got)
	}
}

func TestWhatAHostHasShownIsKeptForTheRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		model
		first, later int // requests for a file
	}{
		"a gain":    {model{each: 2 * mib}, 10, 9},
		"a refusal": {model{each: 2 * mib, refuseAbove: 1}, 2, 1},
		"a queue":   {model{each: 2 * mib, queueAbove: 1}, 2, 1},
		"a cost":    {model{each: 2 * mib, work: fixed(200 * ms), stalls: true}, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := c.start()
				f := s.fetcher(t, t.TempDir(), Options{})
				for seed, want := range []int{c.first, c.first + c.later} {
					must(f.Get(t.Context(), modelItem(seed, 3*mib)))
					if s.requests != want {
						t.Errorf("%d requests after file %d, want %d", s.requests, seed+1, want)
					}
				}
			})
		})
	}
}

func TestAQuotaThatRangesUsedUpIsOutwaited(t *testing.T) {
	t.Parallel()
	server := model{each: mib / 4, quota: beforeHandover + 2, period: time.Minute}
	if got := server.simulate(t, "5", 4, false); got.took < time.Minute || got.excess > 0.03 {
		t.Errorf("%+v", got)
	}
}

func TestADownloadWaitsItsTurnAtAHostWithOneConnection(t *testing.T) {
	t.Parallel()
	// Each file takes longer than six attempts do.
	for name, server := range map[string]model{
		"refused": {each: 16 << 10, chunk: 4 << 10, refuseAbove: 1, retryAfter: "1"},
		"queued":  {each: 16 << 10, queueAbove: 1},
	} {
		t.Run(name, func(t *testing.T) {
			if got := server.simulate(t, "3 3", 4, false); got.took > 390*time.Second {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestADownloadsOwnBytesDoNotExcuseItsFailures(t *testing.T) {
	inBubble(t, func(b bubble) {
		cut, requests := faults.New(serve(long)), 0
		cut.Add(faults.Fault{Kind: faults.IgnoreRange}, faults.Fault{Kind: faults.Cut, After: 1000})
		up := b.start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests++
			if requests%2 == 0 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			cut.ServeHTTP(w, r)
		}))
		_, err := b.fetcher(Options{}).Get(b.Context(), up.long())
		wantError(b.T, err, failure.Network, "gave up")
		if up.Requests("") != 7 {
			b.Errorf("%d requests", up.Requests(""))
		}
	})
}

// BenchmarkRanges compares the default with one job, on the real clock.
func BenchmarkRanges(b *testing.B) {
	for _, server := range servers {
		for _, sizes := range []string{"24", "12 5 3 3 1"} {
			b.Run(fmt.Sprintf("%s/%s", server.name, sizes), func(b *testing.B) {
				var one, got outcome
				for b.Loop() {
					one, got = server.download(b, sizes, 1, false), server.download(b, sizes, 4, false)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(got.took.Seconds()/one.took.Seconds(), "of-one-job")
				b.ReportMetric(float64(got.requests), "requests")
				b.ReportMetric(100*got.excess, "%twice")
			})
		}
	}
}
