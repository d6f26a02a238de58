package serve

import (
	"context"
	"io"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/ship/catalog"
)

// maxStreams bounds memory when there is no scratch space: each stream needs a zstd window, which is 32 MiB for RKE2.
const maxStreams = 4

// stream reads a blob straight from its archive, by unpacking all that comes before the bytes asked for.
type stream struct {
	ctx   context.Context
	open  func() io.ReadCloser
	slots chan struct{}
	// r is set while the stream has a slot, and has given offset bytes.
	r      io.ReadCloser
	offset int64
}

func streamSection(ctx context.Context, a *catalog.Archive, d oci.Descriptor, slots chan struct{}) oci.Section {
	s := &stream{ctx: ctx, slots: slots, open: func() io.ReadCloser { return a.Open(ctx, d.Digest) }}
	return struct {
		*io.SectionReader
		io.Closer
	}{io.NewSectionReader(s, 0, d.Size), s}
}

func (s *stream) ReadAt(p []byte, offset int64) (int, error) {
	if s.r == nil || offset < s.offset {
		if err := s.restart(); err != nil {
			return 0, err
		}
	}
	skipped, err := io.CopyN(io.Discard, s.r, offset-s.offset)
	s.offset += skipped
	if err != nil {
		return 0, err
	}
	n, err := io.ReadFull(s.r, p)
	s.offset += int64(n)
	return n, err
}

func (s *stream) restart() error {
	if err := s.Close(); err != nil {
		return err
	}
	select {
	case <-s.ctx.Done():
		return s.ctx.Err()
	case s.slots <- struct{}{}:
	}
	s.r, s.offset = s.open(), 0
	return nil
}

func (s *stream) Close() error {
	if s.r == nil {
		return nil
	}
	err := s.r.Close()
	s.r = nil
	<-s.slots
	return err
}
