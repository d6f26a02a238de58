package scan_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func TestAnArchiveIsScannedInACacheThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cache := ocitest.Must(store.Open(dir))
	defer cache.Close()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	ocitest.Must(w.Write(fakeos.Pack(fakeos.File("bridge", 0o755, "plugin"))))
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	blob := ocitest.Must(cache.Put(&packed))
	// A file in place of the directory for new blobs stops root too.
	partial := filepath.Join(dir, "partial")
	if err := errors.Join(os.RemoveAll(partial), os.WriteFile(partial, nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	input := lock.Input{URL: "https://example.com/plugins.tgz", Digest: blob.Digest, Size: blob.Size}
	contents, err := scan.Archive{Input: input, Arch: rke2.AMD64}.Contents(t.Context(), cache)
	if err != nil || len(contents.Members) != 1 || !contents.Describes(rke2.AMD64, input) {
		t.Errorf("got %+v, %v", contents, err)
	}
}
