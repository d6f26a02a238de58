package stream

import (
	"context"
	"io"
)

// Reader wraps r so that reads fail once ctx is done. It does not interrupt a read in progress.
func Reader(ctx context.Context, r io.Reader) io.Reader { return reader{ctx, r} }

type reader struct {
	ctx context.Context
	r   io.Reader
}

func (r reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.Read(p)
}

// Section is Reader for the first size bytes of r.
func Section(ctx context.Context, r io.ReaderAt, size int64) *io.SectionReader {
	return io.NewSectionReader(readerAt{ctx, r}, 0, size)
}

type readerAt struct {
	ctx context.Context
	r   io.ReaderAt
}

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.ReadAt(p, offset)
}
