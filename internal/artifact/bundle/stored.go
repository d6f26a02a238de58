package bundle

import (
	"context"
	"io"
	"os"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Blobs is where a part's layers are stored. A *store.Store is one.
type Blobs interface {
	Stat(store.Digest) (store.Blob, bool)
	Open(store.Digest) (*os.File, error)
}

// Open returns the part as a Platform that reads its layers from blobs. The result has no manifest, lock or SBOM.
func (part Part) Open(blobs Blobs) (*Platform, error) {
	layers, err := part.payloads(blobs)
	if err != nil {
		return nil, err
	}
	p := &Platform{Config: part.Config, Layers: layers, open: func(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
		file, err := blobs.Open(d.Digest)
		if err != nil {
			return nil, err
		}
		return oci.Verified(ctx, file, d.Blob(), "the cache's copy cannot be used; run `bundler cache verify` and build again"), nil
	}}
	return p, p.index(part.Config.Arch)
}
