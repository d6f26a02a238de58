package update

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// WriteRoot writes the root filesystem, without its hash tree. No byte reaches w before its chunk is verified.
func (p *Platform) WriteRoot(ctx context.Context, w io.Writer) error { return p.join(ctx, w, p.root) }

// CheckRoot verifies the chunks of the root that Borrow and Rebuild have not verified already.
func (p *Platform) CheckRoot(ctx context.Context) error {
	return p.join(ctx, io.Discard, slices.DeleteFunc(slices.Clone(p.root), func(d oci.Descriptor) bool {
		_, found := p.borrowed[d.Blob()]
		return found
	}))
}

// ReadImage returns the kernel image, verified.
func (p *Platform) ReadImage(ctx context.Context) ([]byte, error) {
	var image bytes.Buffer
	image.Grow(int(p.Image.Size))
	if err := p.join(ctx, &image, p.image); err != nil {
		return nil, err
	}
	if got := store.BlobOf(image.Bytes()); got != p.Image {
		return nil, invalid(p.Arch, fmt.Errorf("its kernel image is %s, but its config says %s", got.Digest, p.Image.Digest))
	}
	return image.Bytes(), nil
}

// join writes chunks to w in order. It reads a few ahead, to hide the latency of a distant registry.
func (p *Platform) join(ctx context.Context, w io.Writer, chunks []oci.Descriptor) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(jobs)
	// Each chunk in flight takes a buffer, which grows to the largest chunk that it has held.
	buffers := make(chan []byte, jobs)
	for range jobs {
		buffers <- nil
	}
	turn := make(chan struct{})
	close(turn)
	for _, chunk := range chunks {
		mine, next := turn, make(chan struct{})
		turn = next
		group.Go(func() error {
			data := slices.Grow((<-buffers)[:0], int(chunk.Size))[:chunk.Size]
			defer func() { buffers <- data }()
			err := p.read(ctx, chunk, data)
			if err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-mine:
			}
			if _, err = w.Write(data); err == nil {
				close(next)
			}
			return err
		})
	}
	return group.Wait()
}

// read fills data, which has the chunk's size.
func (p *Platform) read(ctx context.Context, chunk oci.Descriptor, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	at, borrowed := p.borrowed[chunk.Blob()]
	if !borrowed {
		return oci.CopyBlob(ctx, bytes.NewBuffer(data[:0]), p.source, chunk)
	}
	if n, err := at.in.ReadAt(data, at.offset); n < len(data) {
		return fmt.Errorf("reading the chunk %s from the running system: %w", chunk.Digest, err)
	}
	if store.BlobOf(data) != chunk.Blob() {
		return failure.Verification.Errorf("the running system no longer holds the chunk %s; check this node's drive, and bring a full export", chunk.Digest)
	}
	return nil
}
