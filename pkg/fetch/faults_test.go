package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/pkg/store"
)

const quarter = payloadSize / 4

var loginPage = []byte("\n<!DOCTYPE html><title>Sign in</title>")

func TestFaultsThatPassAreSurvived(t *testing.T) {
	t.Parallel()
	type f = faults.Fault
	for name, c := range map[string]struct {
		faults   []f
		known    string // of "digest" and "size"
		requests int
		bytes    int64
	}{
		"no fault":                        {nil, "digest size", 1, payloadSize},
		"cut at 75%":                      {[]f{{Kind: faults.Cut, After: 3 * quarter, Times: 1}}, "digest size", 2, payloadSize},
		"cut with nothing pinned":         {[]f{{Kind: faults.Cut, After: quarter}}, "", 4, payloadSize},
		"503, then more cuts than tries":  {[]f{{Kind: faults.Status, Code: 503, Times: 1}, {Kind: faults.Cut, After: payloadSize / 16}}, "digest size", 17, payloadSize},
		"cut where Range is ignored":      {[]f{{Kind: faults.IgnoreRange}, {Kind: faults.Cut, After: quarter, Times: 2}}, "digest size", 3, 6 * quarter},
		"three 500s":                      {[]f{{Kind: faults.Status, Code: 500, Times: 3}}, "digest size", 4, payloadSize},
		"429":                             {[]f{{Kind: faults.Status, Code: 429, Times: 1}}, "digest", 2, payloadSize},
		"truncated once":                  {[]f{{Kind: faults.Truncate, After: 100, Times: 1}}, "digest size", 2, payloadSize + 100},
		"truncated once, no length":       {[]f{{Kind: faults.TruncateUnsized, After: quarter, Times: 1}}, "digest size", 2, payloadSize},
		"the same with only a digest":     {[]f{{Kind: faults.TruncateUnsized, After: quarter, Times: 1}}, "digest", 2, payloadSize},
		"a flipped bit, and then the cut": {[]f{{Kind: faults.FlipBit, Times: 1}, {Kind: faults.Cut, After: quarter, Times: 1}}, "digest size", 3, 2 * payloadSize},
	} {
		t.Run(name, func(t *testing.T) {
			up := start(t, serve(payload), c.faults...)
			it := up.item()
			if !strings.Contains(c.known, "digest") {
				it.Digest = ""
			}
			if !strings.Contains(c.known, "size") {
				it.Size = 0
			}
			fetched(t, newFetcher(t, t.TempDir(), Options{}), it, payload)
			if up.Requests("") != c.requests || up.Bytes("") != c.bytes {
				t.Errorf("%d requests for %d bytes, want %d for %d", up.Requests(""), up.Bytes(""), c.requests, c.bytes)
			}
		})
	}
}

func TestFaultsThatLastAreNamed(t *testing.T) {
	t.Parallel()
	type f = faults.Fault
	for name, c := range map[string]struct {
		faults   []f
		kind     error
		text     string
		requests int
	}{
		"404":                     {[]f{{Kind: faults.Status, Code: 404}}, ErrNotFound, "404 Not Found", 1},
		"410":                     {[]f{{Kind: faults.Status, Code: 410}}, ErrNotFound, "410", 1},
		"401":                     {[]f{{Kind: faults.Status, Code: 401}}, failure.Network, "credentials", 1},
		"403":                     {[]f{{Kind: faults.Status, Code: 403}}, failure.Network, "credentials", 1},
		"204":                     {[]f{{Kind: faults.Status, Code: 204}}, failure.Network, "204", 1},
		"503":                     {[]f{{Kind: faults.Status, Code: 503}}, failure.Network, "503 Service Unavailable; gave up", 6},
		"cuts and no Range":       {[]f{{Kind: faults.IgnoreRange}, {Kind: faults.Cut, After: quarter}}, failure.Network, "closed early", 7},
		"truncated":               {[]f{{Kind: faults.Truncate, After: quarter}}, failure.Verification, "ends after 262144", 2},
		"truncated, no length":    {[]f{{Kind: faults.TruncateUnsized, After: quarter}}, failure.Verification, "ends after 262144", 2},
		"an HTML page":            {[]f{{Kind: faults.Replace, Body: loginPage}}, failure.Verification, "HTML page", 1},
		"a flipped bit":           {[]f{{Kind: faults.FlipBit, After: quarter}}, failure.Verification, "checksum mismatch", 1},
		"a flipped bit, and cuts": {[]f{{Kind: faults.FlipBit}, {Kind: faults.Cut, After: quarter}}, failure.Verification, "checksum mismatch", 8},
	} {
		t.Run(name, func(t *testing.T) {
			up := start(t, serve(payload), c.faults...)
			f := newFetcher(t, t.TempDir(), Options{})
			_, err := f.Get(t.Context(), up.item())
			wantError(t, err, c.kind, c.text, "core images", up.item().URL)
			if _, ok := errors.AsType[*store.MismatchError](err); ok != errors.Is(c.kind, failure.Verification) {
				t.Errorf("wraps a MismatchError: %v", ok)
			}
			if up.Requests("") != c.requests || len(must(f.store.List())) != 0 {
				t.Errorf("%d requests, want %d; stored %v", up.Requests(""), c.requests, must(f.store.List()))
			}
			up.Reset()
			fetched(t, f, up.item(), payload)
		})
	}
}

func TestAStalledServerIsLeftAndResumed(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for idle timeouts")
	}
	var asked atomic.Bool
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !asked.Swap(true) {
			<-r.Context().Done() // not even headers
			return
		}
		serve(payload)(w, r)
	}), faults.Fault{Kind: faults.Stall, After: quarter, Times: 2})
	progress := &recorder{}
	fetched(t, newFetcher(t, t.TempDir(), Options{IdleTimeout: 300 * time.Millisecond, Progress: progress}), up.item(), payload)
	if len(progress.causes) < 2 {
		t.Fatalf("retried for %v", progress.causes)
	}
	for _, cause := range progress.causes {
		wantError(t, cause, failure.Network, "silent")
	}
}

func TestWaitsDoubleAndHonourRetryAfterUpToACap(t *testing.T) {
	t.Parallel()
	up := start(t, serve(payload),
		faults.Fault{Kind: faults.Status, Code: 500, Times: 3},
		faults.Fault{Kind: faults.Status, Code: 429, RetryAfter: "12", Times: 4})
	progress := &recorder{}
	fetched(t, newFetcher(t, t.TempDir(), Options{MaxWait: 50 * time.Millisecond, Progress: progress}), up.item(), payload)
	if ms := time.Millisecond; !slices.Equal(progress.waits, []time.Duration{ms, 2 * ms, 4 * ms, 50 * ms}) {
		t.Errorf("waited %v", progress.waits)
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	for _, c := range []struct {
		value, date string
		want        time.Duration
	}{
		{"12", "", 12 * time.Second}, {at(time.Minute), "", time.Minute}, {at(time.Hour), at(59 * time.Minute), time.Minute},
		{at(-time.Hour), "", 0}, {"-1", "", 0}, {"soon", "", 0}, {"99999999999999999999", "", (1<<32 - 1) * time.Second},
	} {
		if got := retryAfter(http.Header{"Retry-After": {c.value}, "Date": {c.date}}, now); got != c.want {
			t.Errorf("%q: got %s, want %s", c.value, got, c.want)
		}
	}
}

func TestARefusedConnectionGetsFewTries(t *testing.T) {
	up := start(t, serve(payload))
	up.Close()
	progress := &recorder{}
	_, err := newFetcher(t, t.TempDir(), Options{Progress: progress}).Get(t.Context(), up.item())
	wantError(t, err, failure.Network, "refused", "mirror")
	if len(progress.waits) != 2 {
		t.Errorf("waited %v", progress.waits)
	}
}

// interrupt leaves the first quarter of it in the cache, as Ctrl-C would.
func interrupt(t *testing.T, dir string, up upstream, it Item) {
	t.Helper()
	up.Add(faults.Fault{Kind: faults.Stall, After: quarter})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	progress := &recorder{onUpdate: func(have int64) {
		if have == quarter {
			cancel()
		}
	}}
	_, err := newFetcher(t, dir, Options{Progress: progress}).Get(ctx, it)
	if _, marked := failure.KindOf(err); !errors.Is(err, context.Canceled) || marked {
		t.Fatalf("got %v", err)
	}
	up.Reset()
}

func TestTheNextRunResumesEvenAfterALoginPage(t *testing.T) {
	t.Parallel()
	up, dir := start(t, serve(payload)), t.TempDir()
	interrupt(t, dir, up, up.item())
	up.Add(faults.Fault{Kind: faults.Replace, Body: loginPage, Times: 1})
	f := newFetcher(t, dir, Options{})
	_, err := f.Get(t.Context(), up.item())
	wantError(t, err, failure.Verification, "HTML")
	fetched(t, f, up.item(), payload)
	if got := f.Stats(); got != (Stats{Downloaded: 3 * quarter, Reused: quarter}) {
		t.Errorf("stats: %+v", got)
	}
}

func TestAnUnpinnedFileIsNeverSplicedFromTwoVersions(t *testing.T) {
	t.Parallel()
	newer := noise(2, payloadSize)
	for name, c := range map[string]struct {
		then       http.HandlerFunc
		want       []byte
		downloaded int64
	}{
		"unchanged": {serve(payload), payload, 3 * quarter},
		"changed":   {serve(newer), newer, payloadSize},
		"changed, and If-Range is ignored": {func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("If-Range")
			serve(newer)(w, r)
		}, newer, payloadSize},
		"shrunk, and If-Range is ignored": {func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("If-Range")
			serve(newer[:10])(w, r)
		}, newer[:10], 10},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Bool
			up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if asked.Swap(true) {
					c.then(w, r)
				} else {
					serve(payload)(w, r)
				}
			}))
			dir, it := t.TempDir(), Item{URL: up.URL + "/index.yaml"}
			interrupt(t, dir, up, it)
			f := newFetcher(t, dir, Options{})
			fetched(t, f, it, c.want)
			if got := f.Stats().Downloaded; got != c.downloaded {
				t.Errorf("downloaded %d bytes, want %d", got, c.downloaded)
			}
		})
	}
}

func TestOnlyAStrongValidatorIsUsed(t *testing.T) {
	t.Parallel()
	const noon, later = "Tue, 01 Jan 2030 12:00:00 GMT", "Tue, 01 Jan 2030 12:00:01 GMT"
	for _, c := range [][3]string{{`"a"`, later, `"a"`}, {`W/"a"`, later, noon}, {"", noon, ""}, {"", "", ""}} {
		if got := validator(http.Header{"Etag": {c[0]}, "Date": {c[1]}, "Last-Modified": {noon}}); got != c[2] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestAServerMayShortenOrMisplaceARange(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var from int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from)
		if requests.Add(1) == 2 {
			from++
		}
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, from+quarter-1))
		serve(payload)(w, r)
	}))
	fetched(t, newFetcher(t, t.TempDir(), Options{}), Item{URL: up.URL}, payload)
}

func TestADamagedCacheIsRepaired(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads again for each damaged file")
	}
	t.Parallel()
	for name, damage := range map[string]func([]byte) []byte{
		"flipped": func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		"halved":  func(b []byte) []byte { return b[:len(b)/2] },
		"grown":   func(b []byte) []byte { return bytes.Repeat(b, 5) },
	} {
		t.Run(name, func(t *testing.T) {
			up, dir := start(t, serve(payload)), t.TempDir()
			damageAll := func() {
				check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
					if err != nil || e.IsDir() || must(e.Info()).Size() == 0 {
						return err
					}
					return errors.Join(os.Chmod(path, 0o644), os.WriteFile(path, damage(must(os.ReadFile(path))), 0o644))
				}))
			}
			for _, it := range []Item{up.item(), {URL: up.URL, Digest: up.item().Digest}, {URL: up.URL}} {
				interrupt(t, dir, up, it)
				damageAll()
				fetched(t, newFetcher(t, dir, Options{}), it, payload)
				damageAll()
				fetched(t, newFetcher(t, dir, Options{}), it, payload)
				damageAll()
			}
		})
	}
}

func TestReadingStopsPastTheSizeOrLimit(t *testing.T) {
	t.Parallel()
	endless := start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(payload)
		}
	}))
	sized := start(t, serve(payload))
	for _, c := range []struct {
		it   Item
		kind error
		text string
		read int64
	}{
		{endless.item(), failure.Verification, "longer", payloadSize + 1},
		{Item{URL: endless.URL, MaxSize: 1024}, failure.Input, "limit of 1.0 KiB", 1025},
		{Item{URL: sized.URL, MaxSize: 1024}, failure.Input, "limit of 1.0 KiB", 0},
		{Item{URL: sized.URL, Size: 1024}, failure.Verification, "size of 1024 bytes", 0},
	} {
		f := newFetcher(t, t.TempDir(), Options{})
		_, err := f.Get(t.Context(), c.it)
		wantError(t, err, c.kind, c.text)
		if got := f.Stats().Downloaded; got != c.read {
			t.Errorf("%v: read %d bytes, want %d", err, got, c.read)
		}
	}
}

func FuzzContentRange(f *testing.F) {
	f.Add("bytes 5-9/10")
	f.Add("bytes 5-9/*")
	f.Fuzz(func(t *testing.T, s string) {
		if start, total, ok := contentRange(http.Header{"Content-Range": {s}}); ok && (start < 0 || total != -1 && start >= total) {
			t.Errorf("%q: %d of %d", s, start, total)
		}
	})
}
