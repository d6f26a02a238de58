package catalog

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/store"
)

// Layer reports whether a blob is a layer of the bundle itself, and returns its descriptor in the bundle's Source.
func (c *Catalog) Layer(d store.Digest) (oci.Descriptor, bool) {
	layer, ok := c.layers[d]
	return layer, ok
}

// Packed calls use once for each wanted blob that is inside an archive rather than a Layer. It reads each archive once,
// as far as the last wanted blob. Content is verified as it streams, and use need not read all of it.
func (c *Catalog) Packed(ctx context.Context, want func(store.Digest) bool, use func(oci.Descriptor, io.Reader) error) error {
	for _, a := range c.archives {
		wanted := map[store.Digest]oci.Descriptor{}
		for _, image := range a.images {
			for _, d := range image.Blobs {
				if _, asked := wanted[d.Digest]; !asked && c.packed[d.Digest] == a && want(d.Digest) {
					wanted[d.Digest] = bare(d)
				}
			}
		}
		if err := a.unpack(ctx, wanted, use); err != nil {
			return err
		}
	}
	return nil
}

// unpack calls use for each blob in wanted, and deletes it from the map.
func (a *imageArchive) unpack(ctx context.Context, wanted map[store.Digest]oci.Descriptor, use func(oci.Descriptor, io.Reader) error) error {
	if len(wanted) == 0 {
		return nil
	}
	var refused error
	err := a.stream(ctx, func(r io.Reader) error {
		return archive.WalkFile(r, a.entry.Path, archive.Images, func(header *tar.Header, content io.Reader) error {
			d, ok := wanted[a.blobs[header.Name].Digest]
			if !ok || header.Typeflag != tar.TypeReg {
				return nil
			}
			delete(wanted, d.Digest)
			refused = use(d, store.Verify(content, d.Blob()))
			if refused != nil || len(wanted) == 0 {
				return fs.SkipAll
			}
			return nil
		})
	})
	if refused != nil {
		return refused
	}
	if err == nil && len(wanted) > 0 {
		err = fmt.Errorf("it lacks %d blobs that it had when it was first read; copy the bundle again", len(wanted))
	}
	return a.describe(err)
}

// Open streams and verifies any blob of an image. A blob that is not a Layer is reached by decompressing its archive
// from the start, so use Packed to read many.
func (c *Catalog) Open(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
	if layer, ok := c.layers[d.Digest]; ok {
		return oci.OpenRequired(ctx, c.source, layer)
	}
	a := c.packed[d.Digest]
	if a == nil {
		return nil, fmt.Errorf("no image of the bundle has the blob %s: %w", d.Digest, fs.ErrNotExist)
	}
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	go func() {
		defer cancel()
		w.CloseWithError(a.unpack(ctx, map[store.Digest]oci.Descriptor{d.Digest: d}, func(_ oci.Descriptor, blob io.Reader) error {
			_, err := io.Copy(w, blob)
			return err
		}))
	}()
	return unpacking{r, cancel}, nil
}

// unpacking stops the search for its blob when it is closed.
type unpacking struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (u unpacking) Close() error {
	u.cancel()
	return u.PipeReader.Close()
}
