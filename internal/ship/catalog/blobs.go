package catalog

import (
	"archive/tar"
	"bytes"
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

// Holder returns the archive that holds a blob of an image, or nil for a Layer.
func (c *Catalog) Holder(d store.Digest) *Archive { return c.packed[d] }

// Packed calls use once for each wanted blob that is inside an archive rather than a Layer. It reads each archive at
// most once, as far as the last wanted blob. Content is verified as it streams, and use need not read all of it.
func (c *Catalog) Packed(ctx context.Context, want func(store.Digest) bool, use func(oci.Descriptor, io.Reader) error) error {
	for _, a := range c.archives {
		if err := a.Unpack(ctx, func(d store.Digest) bool { return c.packed[d] == a && want(d) }, use); err != nil {
			return err
		}
	}
	return nil
}

// Config returns a blob that is an image's config, which stays in memory once its archive has been read.
func (a *Archive) Config(d store.Digest) ([]byte, bool) {
	data, ok := a.state().configs[d]
	return data, ok
}

// Unpack is Catalog.Packed for the images that have been found in one archive.
func (a *Archive) Unpack(ctx context.Context, want func(store.Digest) bool, use func(oci.Descriptor, io.Reader) error) error {
	known, wanted := a.state(), map[store.Digest]oci.Descriptor{}
	for digest, d := range known.blobs {
		switch config, held := known.configs[digest]; {
		case !want(digest):
		case held:
			if err := use(d, bytes.NewReader(config)); err != nil {
				return err
			}
		default:
			wanted[digest] = d
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	var refused error
	err := a.stream(ctx, func(r io.Reader) error {
		return archive.WalkFile(r, a.entry.Path, archive.Images, func(header *tar.Header, content io.Reader) error {
			d, ok := wanted[known.digests[header.Name]]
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
	return a.Open(ctx, d.Digest), nil
}

// Open streams and verifies one of the archive's blobs.
func (a *Archive) Open(ctx context.Context, digest store.Digest) io.ReadCloser {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	go func() {
		defer cancel()
		w.CloseWithError(a.Unpack(ctx, func(d store.Digest) bool { return d == digest }, func(_ oci.Descriptor, blob io.Reader) error {
			_, err := io.Copy(w, blob)
			return err
		}))
	}()
	return unpacking{r, cancel}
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
