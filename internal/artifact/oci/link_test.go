package oci_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/store"
)

func TestALayoutWrittenAgainIsWholeWhateverHappensToTheOldOne(t *testing.T) {
	t.Parallel()
	const payload = "payload"
	blob := store.BlobOf([]byte(payload))
	mishaps := map[string]func(t *testing.T, dir string){
		"nothing":           func(*testing.T, string) {},
		"a blob is deleted": func(t *testing.T, dir string) { check(t, os.Remove(oci.BlobPath(dir, blob.Digest))) },
		"all is deleted":    func(t *testing.T, dir string) { check(t, os.RemoveAll(dir)) },
		"it is replaced":    func(t *testing.T, dir string) { ocitest.Write(t, dir, []byte("other")) },
	}
	for name, mishap := range mishaps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			blobs, dir := must(store.Open(t.TempDir())), filepath.Join(t.TempDir(), "oci")
			defer blobs.Close()
			must(blobs.Put(strings.NewReader(payload)))
			write := func(beforePublishing func()) oci.Descriptor {
				w := must(oci.NewWriter(dir))
				defer w.Abort()
				check(t, w.Link(blobs, blob))
				manifest := oci.Manifest{SchemaVersion: 2, MediaType: oci.MediaTypeManifest, Config: oci.Describe("text/plain", []byte(payload))}
				root := must(w.PutJSON(oci.MediaTypeManifest, manifest, oci.MaxManifestSize))
				check(t, w.Prepare(root, nil))
				beforePublishing()
				check(t, userfile.Together(w.Publish))
				check(t, w.Finish())
				return root
			}
			write(func() {})
			root := write(func() { mishap(t, dir) })

			totals := must(oci.VerifyContent(t.Context(), must(oci.OpenLayout(dir)), root, nil))
			if files := must(os.ReadDir(filepath.Dir(oci.BlobPath(dir, root.Digest)))); len(files) != totals.Blobs {
				t.Errorf("the layout has %d files for %d blobs", len(files), totals.Blobs)
			}
		})
	}
}
