package fetch

import (
	"bytes"
	"io"
	"net/http"
	"path/filepath"
	"testing"
)

// Whatever has a name while the download runs would outlive a killed process.
func TestATemporaryDownloadNeverHasAName(t *testing.T) {
	t.Parallel()
	dir, content := t.TempDir(), bytes.Repeat([]byte("index\n"), 4<<20)
	wantNoPartial := func(when string) {
		if names := must(filepath.Glob(filepath.Join(dir, "partial", "*"))); len(names) > 0 {
			t.Errorf("%s, the store has %v", when, names)
		}
	}
	up := start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"1"`)
		_, _ = w.Write(content)
		wantNoPartial("during the download")
	}))
	f := newFetcher(t, dir, Options{})
	file := must(f.GetTemp(t.Context(), Item{URL: up.URL + "/index.yaml"}))
	defer file.Close()
	if got := must(io.ReadAll(file)); !bytes.Equal(got, content) {
		t.Errorf("got %d other bytes", len(got))
	}
	wantNoPartial("afterwards")
	if blobs := must(f.store.List()); len(blobs) > 0 {
		t.Errorf("the store has %v", blobs)
	}
}
