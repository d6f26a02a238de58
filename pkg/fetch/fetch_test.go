package fetch

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/pkg/store"
)

// prefixes serves the first n bytes of payload as /n.
func prefixes(w http.ResponseWriter, r *http.Request) {
	var n int
	_, _ = fmt.Sscanf(r.URL.Path, "/%d", &n)
	serve(payload[:n])(w, r)
}

func (u upstream) prefixItems(sizes ...int) (items []Item, blobs []store.Blob) {
	for _, n := range sizes {
		blob := store.BlobOf(payload[:n])
		items, blobs = append(items, Item{URL: fmt.Sprint(u.URL, "/", n), Digest: blob.Digest, Size: blob.Size}), append(blobs, blob)
	}
	return items, blobs
}

func TestACacheHitMakesNoRequestAndKeepsTheLimits(t *testing.T) {
	t.Parallel()
	up, dir := start(t, serve(payload)), t.TempDir()
	fetched(t, newFetcher(t, dir, Options{}), up.item(), payload)
	f, it := newFetcher(t, dir, Options{}), up.item()
	fetched(t, f, it, payload)
	it.Size++
	_, err := f.Get(t.Context(), it)
	wantError(t, err, failure.Verification, "core images")
	it.Size, it.MaxSize = 0, 10
	_, err = f.Get(t.Context(), it)
	wantError(t, err, failure.Input, "limit")
	if name := must(f.store.List())[0].Name; up.Requests("") != 1 || f.Stats() != (Stats{Reused: payloadSize}) || name != it.Name {
		t.Errorf("%d requests; stats %+v; listed as %q", up.Requests(""), f.Stats(), name)
	}
}

func TestAllTakesTheLargestFirstAndEachOnce(t *testing.T) {
	t.Parallel()
	up, progress := start(t, http.HandlerFunc(prefixes)), &recorder{}
	items, want := up.prefixItems(10, 300, 0, 10, 20)
	got := must(newFetcher(t, t.TempDir(), Options{Jobs: 1, Progress: progress}).All(t.Context(), items))
	if !slices.Equal(got, want) || !slices.Equal(progress.starts, []string{"300", "20", "10", "0"}) {
		t.Errorf("got %v in the order %v", got, progress.starts)
	}
}

func TestAllRunsConcurrentlyAndStopsAtAFailure(t *testing.T) {
	t.Parallel()
	var arrived sync.WaitGroup
	arrived.Add(3)
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		if r.URL.Path != "/2" {
			<-r.Context().Done()
		}
		http.NotFound(w, r)
	}))
	items, _ := up.prefixItems(1, 2, 3)
	_, err := newFetcher(t, t.TempDir(), Options{}).All(t.Context(), items)
	wantError(t, err, ErrNotFound, "/2")
}

func TestTwoStoresShareADirectory(t *testing.T) {
	t.Parallel()
	up, dir := start(t, http.HandlerFunc(prefixes)), t.TempDir()
	var builds sync.WaitGroup
	for _, sizes := range [][]int{{1, 2, 3, quarter, payloadSize}, {4, 5, 6, quarter, payloadSize}} {
		f := newFetcher(t, dir, Options{})
		items, _ := up.prefixItems(sizes...)
		builds.Go(func() { must(f.All(t.Context(), items)) })
	}
	builds.Wait()
	if blobs := must(must(store.Open(dir)).List()); len(blobs) != 8 || up.Requests("") != 8 {
		t.Errorf("%d blobs after %d requests", len(blobs), up.Requests(""))
	}
}

func TestOfflineUsesACopiedCacheAndNamesAllThatIsMissing(t *testing.T) {
	t.Parallel()
	up, dir, copied := start(t, http.HandlerFunc(prefixes)), t.TempDir(), t.TempDir()
	items, _ := up.prefixItems(10, 20, 30)
	fetched(t, newFetcher(t, dir, Options{}), items[0], payload[:10])
	check(t, os.CopyFS(copied, os.DirFS(dir)))
	up.Reset()

	f := newFetcher(t, copied, Options{Offline: true})
	fetched(t, f, items[0], payload[:10])
	_, err := f.All(t.Context(), items)
	wantError(t, err, ErrOffline, items[1].URL, items[2].URL, "not in the cache")
	_, err = f.Size(t.Context(), items[1])
	wantError(t, err, ErrOffline)
	_, err = f.Redirect(t.Context(), up.URL)
	wantError(t, err, ErrOffline)
	wantError(t, f.Retry(t.Context(), "ping", func(ctx context.Context) error { return exchange(ctx, f, up.URL, nil) }), ErrOffline)
	if up.Requests("") != 0 {
		t.Errorf("%d requests", up.Requests(""))
	}
}

func TestTheTemporaryDirectoryIsNotNeeded(t *testing.T) {
	up, dir := start(t, serve(payload)), t.TempDir()
	t.Setenv("TMPDIR", filepath.Join(os.DevNull, "unwritable"))
	f := newFetcher(t, dir, Options{})
	fetched(t, f, up.item(), payload)
	must(f.store.Put(strings.NewReader("derived")))
	check(t, f.store.Link(up.item().Digest, filepath.Join(dir, "out")))
}

func TestContentEncodingIsLeftAlone(t *testing.T) {
	t.Parallel()
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Accept-Encoding") + " " + r.UserAgent(); got != "identity bundler/1.2" {
			t.Errorf("headers: %s", got)
		}
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(payload)
	}))
	fetched(t, newFetcher(t, t.TempDir(), Options{UserAgent: "bundler/1.2"}), up.item(), payload)
}

func TestSizeUsesTheCheapestWay(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handler  http.HandlerFunc
		requests int
		stored   int
	}{
		"HEAD": {serve(payload), 1, 0},
		"a range": {func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			serve(payload)(w, r)
		}, 2, 0},
		"a download": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(payload) }, 3, 1},
	} {
		up, f := start(t, c.handler), newFetcher(t, t.TempDir(), Options{})
		it := Item{URL: up.URL, Digest: up.item().Digest}
		size := must(f.Size(t.Context(), it))
		if size != payloadSize || up.Requests("") != c.requests || len(must(f.store.List())) != c.stored {
			t.Errorf("%s: %d bytes after %d requests", name, size, up.Requests(""))
		}
		fetched(t, f, it, payload)
		up.Close()
		if size := must(f.Size(t.Context(), it)); size != payloadSize {
			t.Errorf("%s: the cache says %d", name, size)
		}
	}
}

func TestSizeIsNotTakenFromALoginPage(t *testing.T) {
	t.Parallel()
	up := start(t, serve(loginPage))
	_, err := newFetcher(t, t.TempDir(), Options{}).Size(t.Context(), Item{URL: up.URL, Digest: up.item().Digest})
	wantError(t, err, failure.Verification, "HTML")
}

func TestRedirectReadsAChannel(t *testing.T) {
	t.Parallel()
	const channel, release = "https://update.test/channels/stable", "https://github.test/tag/v1.34.3%2Brke2r1"
	live := start(t, http.RedirectHandler(release, http.StatusFound), faults.Fault{Kind: faults.Status, Code: 502, Times: 1})
	moved := start(t, http.RedirectHandler(live.URL+"/channels/stable", http.StatusMovedPermanently))
	static := start(t, serve([]byte(release+"\r\n")))
	dir := t.TempDir()
	save(t, dir+"/channels/stable", []byte(byteOrderMark+release+"\n"))
	redirect := func(to string) (string, error) {
		return newFetcher(t, t.TempDir(), Options{Mirrors: []Mirror{{"https://update.test", to}}}).Redirect(t.Context(), channel)
	}
	for _, to := range []string{live.URL, moved.URL, static.URL, "file://" + dir} {
		if got, err := redirect(to); got != release {
			t.Errorf("through %s: %q, %v", to, got, err)
		}
	}
	_, err := redirect(start(t, serve(loginPage)).URL)
	wantError(t, err, failure.Network, "neither a redirect")
	_, err = redirect(start(t, http.NotFoundHandler()).URL)
	wantError(t, err, ErrNotFound, channel)
}

func TestBadItemsAreRefusedWithoutQuotingThem(t *testing.T) {
	t.Parallel()
	f := newFetcher(t, t.TempDir(), Options{Offline: true})
	for _, it := range []Item{{}, {URL: "ftp://u:secret@files.test/x"}, {URL: "https://u:secret/@files.test"}, {URL: "https://files.test", Digest: "md5:0"}} {
		_, err := f.Get(t.Context(), it)
		wantError(t, err, failure.Input)
	}
}
