package stamp

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/store"
)

func TestAFileIsRecalledUntilItChanges(t *testing.T) {
	t.Parallel()
	cache, path := ocitest.Must(store.Open(t.TempDir())), filepath.Join(t.TempDir(), "base.tar")
	defer cache.Close()
	// write gives every version the same size and modification time.
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(ocitest.Must(Of(path)).Unsettled())
	}
	hash := func(meanwhile func()) store.Blob {
		return ocitest.Must(Hash(cache, path, func() (store.Blob, error) {
			defer meanwhile()
			return store.BlobOf(ocitest.Must(os.ReadFile(path))), nil
		}))
	}
	write("one")
	want := hash(func() {})
	if got, ok := Recall(cache, path); !ok || got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	write("two")
	if _, ok := Recall(cache, path); ok {
		t.Error("a changed file is recalled")
	}
	hash(func() { write("six") })
	if _, ok := Recall(cache, path); ok {
		t.Error("a file that changed while it was hashed is recalled")
	}
}
