package fetch

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/pkg/store"
)

const (
	payloadSize   = 1 << 20
	byteOrderMark = "\ufeff"
)

var payload = noise(1, payloadSize)

func TestMain(m *testing.M) {
	if dir := os.Getenv(childCache); dir != "" {
		os.Exit(child(dir))
	}
	if err := os.Setenv("NETRC", os.DevNull); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is missing from: %v", part, err)
		}
	}
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("a secret is shown in: %v", err)
	}
}

func serve(data []byte) http.HandlerFunc {
	etag := `"` + store.BlobOf(data).Digest.Short() + `"`
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// upstream is a loopback server that can be made to misbehave.
type upstream struct {
	*faults.Injector
	*httptest.Server
}

func start(t testing.TB, h http.Handler, with ...faults.Fault) upstream {
	in := faults.New(h)
	in.Add(with...)
	server := httptest.NewServer(in)
	t.Cleanup(server.Close)
	return upstream{in, server}
}

// item is payload as a lock pins it.
func (u upstream) item() Item {
	return Item{Name: "core images", URL: u.URL + "/core.tar.zst", Digest: store.BlobOf(payload).Digest, Size: payloadSize}
}

func newFetcher(t testing.TB, dir string, o Options) *Fetcher {
	t.Helper()
	s := must(store.Open(dir))
	t.Cleanup(func() { check(t, s.Close()) })
	o.Backoff = time.Millisecond
	f, err := New(s, o)
	check(t, err)
	return f
}

// fetched checks that Get leaves want on disk.
func fetched(t *testing.T, f *Fetcher, it Item, want []byte) {
	t.Helper()
	blob, err := f.Get(t.Context(), it)
	check(t, err)
	if got := must(f.store.Read(blob.Digest, blob.Size)); !bytes.Equal(got, want) {
		t.Fatalf("stored %v, want %v", store.BlobOf(got), store.BlobOf(want))
	}
}

// recorder keeps what Progress is told.
type recorder struct {
	silence
	onUpdate  func(have int64)
	onWaiting func()

	mu     sync.Mutex
	starts []string
	causes []error
	waits  []time.Duration
}

func (r *recorder) Start(name string, _, _ int64) Transfer {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.starts = append(r.starts, name)
	return r
}

func (r *recorder) Retry(_ string, cause error, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.causes, r.waits = append(r.causes, cause), append(r.waits, wait)
}

func (r *recorder) Update(have, _ int64) {
	if r.onUpdate != nil {
		r.onUpdate(have)
	}
}

func (r *recorder) Waiting(string) {
	if r.onWaiting != nil {
		r.onWaiting()
	}
}
