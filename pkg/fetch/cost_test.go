package fetch

import (
	"io"
	"net/http"
	"runtime"
	"strconv"
	"testing"

	"github.com/bundler/bundler/internal/base/stream"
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
	if testing.Short() {
		t.Skip("downloads 130 MiB")
	}
	allocated := func(mebibytes int) uint64 {
		// With more jobs, a busy machine could pass for a slow server, and be given buffers for ranges.
		f, it := newFetcher(t, t.TempDir(), Options{Jobs: 1}), large(t, mebibytes)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must(f.Get(t.Context(), it))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	// The margin is for the buffers, which their pool may or may not have kept.
	if small, big := allocated(2), allocated(128); big > small+8*stream.Piece {
		t.Errorf("2 MiB took %d bytes of memory, and 128 MiB took %d", small, big)
	}
}
