package fetch

import (
	"crypto/sha256"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/spool"
	"github.com/bundler/bundler/pkg/store"
)

// large serves payload many times over.
func large(t testing.TB, mebibytes int) Item {
	write := func(w io.Writer) {
		for range mebibytes {
			_, _ = w.Write(payload)
		}
	}
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(mebibytes*payloadSize))
		write(w)
	}))
	var h store.Hasher
	write(&h)
	return Item{URL: up.URL, Digest: h.Blob().Digest, Size: h.Blob().Size}
}

func TestAllocationDoesNotGrowWithThePayload(t *testing.T) {
	allocated := func(mebibytes int) uint64 {
		f, it := newFetcher(t, t.TempDir(), Options{}), large(t, mebibytes)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must(f.Get(t.Context(), it))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	// The margin is for one buffer, which the pool may or may not have kept.
	if small, big := allocated(2), allocated(128); big > small+2*spool.Piece {
		t.Errorf("2 MiB took %d bytes of memory, and 128 MiB took %d", small, big)
	}
}

// BenchmarkGet alternates Get with the least that any program must do: GET, SHA-256 and write, with no sync.
func BenchmarkGet(b *testing.B) {
	it := large(b, 512)
	timed := func(download func(dir string)) time.Duration {
		dir := b.TempDir()
		began := time.Now()
		download(dir)
		took := time.Since(began)
		check(b, os.RemoveAll(dir))
		return took
	}
	var ours, floor time.Duration
	for b.Loop() {
		ours += timed(func(dir string) { must(newFetcher(b, dir, Options{}).Get(b.Context(), it)) })
		floor += timed(func(dir string) {
			resp, err := http.Get(it.URL)
			check(b, err)
			defer resp.Body.Close()
			file := must(os.Create(filepath.Join(dir, "blob")))
			must(io.CopyBuffer(io.MultiWriter(file, sha256.New()), resp.Body, make([]byte, spool.Piece)))
			check(b, file.Close())
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N)*512/ours.Seconds(), "MiB/s")
	b.ReportMetric(ours.Seconds()/floor.Seconds(), "x-floor")
}
