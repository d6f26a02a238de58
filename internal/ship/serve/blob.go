package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// blockSize is how much of a blob one checksum covers, and how much of it a range request buffers.
const blockSize = 64 << 10

var blockSeed = maphash.MakeSeed()

// origin opens one copy of a blob, unverified.
type origin func(context.Context) (oci.Section, error)

func inLayout(source oci.Local, d oci.Descriptor) origin {
	return func(context.Context) (oci.Section, error) { return source.Section(d) }
}

func inMemory(data []byte) origin {
	return func(context.Context) (oci.Section, error) {
		return borrowed{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))}, nil
	}
}

// borrowed is a section of a file or buffer that it does not own, so Close does nothing.
type borrowed struct{ *io.SectionReader }

func (borrowed) Close() error { return nil }

// blob is content, and the copies of it that the bundles hold.
type blob struct {
	store.Blob
	checking singleflight.Group

	mutex   sync.Mutex
	origins []origin
	// proof is set while a copy is known to be good.
	proof *proof
	// suspect is set once a read has failed. From then on, a copy is verified in full before any of it is sent.
	suspect bool
}

// proof holds a checksum for each block of a verified copy, so that a range can be checked without hashing it all.
type proof struct {
	origin origin
	sums   []uint64
}

func heldBlob(data []byte) *blob {
	return &blob{Blob: store.BlobOf(data), origins: []origin{inMemory(data)}}
}

func (b *blob) add(o origin) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.origins = append(b.origins, o)
}

func (b *blob) state() (origins []origin, known *proof, suspect bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.origins, b.proof, b.suspect
}

// distrust makes the next request check the blob before it sends any of it.
func (b *blob) distrust() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.proof, b.suspect = nil, true
}

// open returns a reader that fails rather than complete a wrong response. Without ranged, it must be read from the
// start, and usually verifies as it streams. Otherwise the blob is verified first. That runs under life rather than
// ctx, so that a client which times out and retries finds it done.
func (b *blob) open(ctx, life context.Context, ranged bool) (io.ReadSeekCloser, error) {
	origins, known, suspect := b.state()
	if known == nil && !ranged && !suspect {
		// If this copy is missing, the search below may find another.
		if section, err := origins[0](ctx); err == nil {
			return hashed{Reader: store.Verify(section, b.Blob), Seeker: section, Closer: section}, nil
		}
	}
	if known == nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case result := <-b.checking.DoChan("", func() (any, error) { return b.prove(life) }):
			if result.Err != nil {
				return nil, result.Err
			}
			known = result.Val.(*proof)
		}
	}
	section, err := known.origin(ctx)
	if err != nil {
		return nil, err
	}
	blocks := &blockReader{section: section, size: b.Size, sums: known.sums, buffer: make([]byte, min(blockSize, b.Size))}
	reader := io.NewSectionReader(blocks, 0, b.Size)
	return hashed{Reader: reader, Seeker: reader, Closer: section}, nil
}

type hashed struct {
	io.Reader
	io.Seeker
	io.Closer
}

// prove finds the first copy that has the blob's digest.
func (b *blob) prove(ctx context.Context) (*proof, error) {
	origins, known, _ := b.state()
	if known != nil {
		return known, nil
	}
	var errs []error
	for _, o := range origins {
		sums, err := sumBlocks(ctx, o, b.Blob)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.proof = &proof{origin: o, sums: sums}
		return b.proof, nil
	}
	return nil, errors.Join(errs...)
}

func sumBlocks(ctx context.Context, o origin, want store.Blob) ([]uint64, error) {
	section, err := o(ctx)
	if err != nil {
		return nil, err
	}
	defer section.Close()
	var sums []uint64
	r, buffer := store.Verify(section, want), make([]byte, blockSize)
	for left := want.Size; left > 0; left -= blockSize {
		block := buffer[:min(left, blockSize)]
		if _, err := io.ReadFull(r, block); err != nil || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		}
		sums = append(sums, maphash.Bytes(blockSeed, block))
	}
	return sums, nil
}

// blockReader returns only blocks that have not changed since the blob was verified.
type blockReader struct {
	section io.ReaderAt
	size    int64
	sums    []uint64
	buffer  []byte
	// block is the checked part of buffer, which lies at start.
	block []byte
	start int64
}

func (r *blockReader) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		at := offset + int64(done)
		if err := r.load(at / blockSize); err != nil {
			return done, err
		}
		done += copy(p[done:], r.block[at-r.start:])
	}
	return len(p), nil
}

func (r *blockReader) load(index int64) error {
	if r.block != nil && r.start == index*blockSize {
		return nil
	}
	r.block, r.start = nil, index*blockSize
	block := r.buffer[:min(blockSize, r.size-r.start)]
	if n, err := r.section.ReadAt(block, r.start); n < len(block) {
		return fmt.Errorf("reading at byte %d: %w", r.start, err)
	}
	if maphash.Bytes(blockSeed, block) != r.sums[index] {
		return failure.Verification.Errorf("the bytes from %d on have changed since they were checked", r.start)
	}
	r.block = block
	return nil
}
