package oci_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func TestSoundBlobsOfTheOldLayoutAreKeptUnwritten(t *testing.T) {
	t.Parallel()
	for name, links := range map[string]bool{"with links": true, "on FAT": false} {
		t.Run(name, func(t *testing.T) {
			parent := t.TempDir()
			dir := filepath.Join(parent, "oci")
			ocitest.Write(t, dir, []byte("old"))
			source, root := ocitest.Write(t, filepath.Join(t.TempDir(), "new"), []byte("new"), ocitest.NewSigner(t))
			sound, damaged := oci.Describe("", []byte(`{"arch":"amd64"}`)), oci.Describe("", []byte(`{"arch":"arm64"}`))
			check(t, os.Remove(oci.BlobPath(dir, damaged.Digest)))
			check(t, os.WriteFile(oci.BlobPath(dir, damaged.Digest), []byte(`{"arch":"arm65"}`), 0o444))
			before := must(os.Stat(oci.BlobPath(dir, sound.Digest)))

			w := must(oci.NewWriter(dir))
			defer w.Abort()
			graph, signatures, err := oci.WalkSigned(t.Context(), source, root)
			check(t, err)
			if !links {
				check(t, w.RefuseLinks(t.Context(), graph.Blobs))
			}
			lacking := must(w.Keep(t.Context(), graph.Blobs))
			if len(lacking) != len(graph.Blobs)-1 {
				t.Fatalf("%d of %d blobs are lacking, and only one was sound", len(lacking), len(graph.Blobs))
			}
			for _, d := range lacking {
				must(w.Put(d.MediaType, must(oci.ReadAll(t.Context(), source, d, d.Size))))
			}
			for _, m := range graph.Manifests {
				must(w.Put(m.MediaType, m.Data))
			}
			check(t, w.Commit(root, signatures))

			if got := wantOnlyABundle(t, parent); got.Digest != root.Digest {
				t.Errorf("the folder holds %s, not %s", got.Digest, root.Digest)
			}
			if !os.SameFile(before, must(os.Stat(oci.BlobPath(dir, sound.Digest)))) {
				t.Error("the sound blob was written again")
			}
		})
	}
}
