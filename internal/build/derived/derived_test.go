package derived_test

import (
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/pkg/store"
)

func TestLoadReturnsOnlyAWholeSavedValue(t *testing.T) {
	t.Parallel()
	blobs, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer blobs.Close()
	for tag, value := range map[string]any{"good": []string{"a"}, "other type": []any{"a", 1}} {
		if err := derived.Save(blobs, tag, value); err != nil {
			t.Fatal(err)
		}
	}
	for tag, want := range map[string][]string{"good": {"a"}, "other type": nil, "missing": nil} {
		if got, ok := derived.Load[[]string](blobs, tag); !slices.Equal(got, want) || ok != (want != nil) {
			t.Errorf("%s gives %q, %t", tag, got, ok)
		}
	}
}
