package bundle

import (
	"fmt"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func TestATallyFailsJustAfterTheManifestIsFull(t *testing.T) {
	t.Parallel()
	var tally Tally
	var manifest oci.Manifest
	for i := 0; tally.Check(rke2.AMD64) == nil; i++ {
		blob := store.Blob{Digest: store.BlobOf(fmt.Append(nil, i)).Digest, Size: int64(i) * 1000}
		tally.AddLayer(blob)
		tally.AddLayer(blob)
		tally.AddLayer(empty)
		manifest.Layers = append(manifest.Layers, oci.Descriptor{MediaType: PayloadType, Digest: blob.Digest, Size: blob.Size})
	}
	if over := encodedSize(manifest) - oci.MaxManifestSize; over <= 0 || over > 2*layerSize {
		t.Errorf("the manifest is %d bytes over its limit", over)
	}
	expect.Error(t, tally.Check(rke2.AMD64), failure.Input, fmt.Sprintf("at least %d layers", len(manifest.Layers)))
}

func TestSharedLayersCanFillTheConfig(t *testing.T) {
	t.Parallel()
	var tally Tally
	blob := store.BlobOf([]byte("layer"))
	for range 200_000 {
		tally.AddImageBlob(blob)
	}
	expect.Error(t, tally.Check(rke2.AMD64), failure.Input, "config for amd64", "limit is 32")
}
