package registry

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// Plain is an uncompressed layer, and an image that has it.
type Plain struct {
	Layer      oci.Descriptor
	Repository string
	Config     oci.Descriptor
}

// Compress gives each layer a form that the registry holds: one that an earlier push left, or else one that it
// compresses and uploads to the layer's first repository. It returns them by the plain layer's digest. Nothing is
// written to disk.
func (p *ImagePush) Compress(ctx context.Context, layers []Plain, as Compression, blobs ImageBlobs) (map[store.Digest]oci.Descriptor, error) {
	p.source = blobs
	c := compression{ImagePush: p, as: as, forms: map[store.Digest]oci.Descriptor{}, pending: map[store.Digest]Plain{}}
	if err := c.reuse(ctx, layers); err != nil {
		return nil, err
	}
	for _, plain := range slices.Backward(layers) {
		if _, reused := c.forms[plain.Layer.Digest]; !reused {
			c.pending[plain.Layer.Digest] = plain
		}
	}
	if err := c.resume(ctx); err != nil {
		return nil, err
	}
	return c.forms, c.pass(ctx, maps.Clone(c.pending), true)
}

type compression struct {
	*ImagePush
	as    Compression
	forms map[store.Digest]oci.Descriptor
	// pending has the layers that have no form yet.
	pending map[store.Digest]Plain
}

// resume finds the large layers that an interrupted push finished. No manifest names them, and their digests are known
// only once they have been compressed, which is wasted if they must then be sent. An image's config is therefore sent
// before such a layer, as a sign that the layer may be there.
func (c *compression) resume(ctx context.Context) error {
	begun, configs := map[store.Digest]Plain{}, map[store.Digest]bool{}
	for _, digest := range slices.Sorted(maps.Keys(c.pending)) {
		plain := c.pending[digest]
		if plain.Layer.Size < replayWindow || configs[plain.Config.Digest] {
			continue
		}
		to := c.at(plain.Repository)
		state, err := to.look(ctx, plain.Config)
		if err != nil {
			return to.failed(err)
		}
		if state == present {
			begun[digest] = plain
			continue
		}
		configs[plain.Config.Digest] = true
		if err := (delivery{plain.Config, to}).upload(ctx, func() (io.ReadCloser, error) { return c.source.Open(ctx, plain.Config) }); err != nil {
			return err
		}
	}
	return c.pass(ctx, begun, false)
}

// pass compresses layers, and reads each archive once. Without send, it only learns which the registry has.
func (c *compression) pass(ctx context.Context, layers map[store.Digest]Plain, send bool) error {
	wanted := func(d store.Digest) bool { return layers[d].Repository != "" }
	return c.source.Packed(ctx, wanted, func(d oci.Descriptor, r io.Reader) error {
		first := &borrowed{r: r}
		defer first.Close()
		to := c.at(layers[d.Digest].Repository)
		packed, held, err := to.putUnsized(ctx, d, send, c.as.compressing(c.reopening(ctx, d, first)))
		if held {
			c.forms[d.Digest], c.holders[packed.Digest] = c.as.describe(packed, d.Digest), to
			delete(c.pending, d.Digest)
		}
		return to.failed(err)
	})
}

// putUnsized uploads a stream whose digest is not known before its end, and reports whether the repository then holds
// it. A short stream is sent only if the repository lacks it. Without send, none is. Messages name it as like.
func (to *destination) putUnsized(ctx context.Context, like oci.Descriptor, send bool, open func() (io.ReadCloser, error)) (blob store.Blob, held bool, err error) {
	u := &upload{Repository: to.Repository, blob: oci.Descriptor{Digest: like.Digest, Size: unknownSize}, source: &replay{open: open, size: unknownSize, transfer: unreported{}}}
	defer func() { u.source.close(err) }()
	reach := int64(unknownSize)
	if send {
		reach = replayWindow
	}
	if err := u.ahead(reach); err != nil {
		return store.Blob{}, false, err
	}
	if u.blob.Size != unknownSize {
		if state, err := to.look(ctx, u.blob); err != nil || state != lacking || !send {
			return u.blob.Blob(), state != lacking, err
		}
	}
	if progress := to.client.options.Uploads; progress != nil && u.blob.Size >= minReportedSize {
		u.source.transfer = progress.Start(blobName(u.blob), u.source.total(), 0)
	}
	if err := u.run(ctx); err != nil {
		return store.Blob{}, false, err
	}
	to.noteUpload(u.blob)
	return u.blob.Blob(), true, nil
}
