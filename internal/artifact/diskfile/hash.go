package diskfile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const (
	chunkSize = 1 << 20
	readAhead = 4
)

var zeros [chunkSize]byte

// Progress is told how many of a file's bytes are hashed. It may be nil.
type Progress func(done, total int64)

// Digest returns the SHA-256 of a file.
func Digest(ctx context.Context, path string, progress Progress) (store.Digest, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return hashFile(ctx, Span{File: file, Size: size}, progress, addChunk)
}

// Span is a run of bytes in a file or on a device.
type Span struct {
	File         *os.File
	Offset, Size int64
}

// DigestOf returns the SHA-256 of a span.
func DigestOf(ctx context.Context, span Span) (store.Digest, error) {
	return hashFile(ctx, span, nil, addChunk)
}

func addChunk(h hash.Hash, c chunk) error {
	_, err := h.Write(c.data)
	return err
}

func openRegular(path string) (*os.File, int64, error) {
	// Without O_NONBLOCK, opening a pipe waits for its writer.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, failure.Input.Mark(err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file; name a file that `bundler build` wrote", path)
	}
	if err != nil {
		return nil, 0, failure.Input.Mark(errors.Join(err, file.Close()))
	}
	return file, info.Size(), nil
}

type chunk struct {
	index int64
	data  []byte
	zero  bool
}

// hashFile calls add to hash each chunk, while it reads the next ones.
func hashFile(ctx context.Context, span Span, progress Progress, add func(hash.Hash, chunk) error) (store.Digest, error) {
	full, free := make(chan chunk, readAhead), make(chan []byte, readAhead)
	for range readAhead {
		free <- make([]byte, min(span.Size, chunkSize))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(full)
		return readChunks(ctx, span, free, full)
	})
	h := sha256.New()
	group.Go(func() error {
		for c := range full {
			if err := add(h, c); err != nil {
				return err
			}
			if !c.zero {
				free <- c.data
			}
			if progress != nil {
				progress(c.index*chunkSize+int64(len(c.data)), span.Size)
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return "", err
	}
	return store.Digest("sha256:" + hex.EncodeToString(h.Sum(nil))), nil
}

func readChunks(ctx context.Context, span Span, free chan []byte, full chan<- chunk) error {
	data := int64(-1)
	for offset := int64(0); offset < span.Size; offset += chunkSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		c := chunk{index: offset / chunkSize, data: zeros[:min(chunkSize, span.Size-offset)], zero: true}
		if data < offset {
			data = span.nextData(offset)
		}
		if data < offset+int64(len(c.data)) {
			var buffer []byte
			select {
			case buffer = <-free:
			case <-ctx.Done():
				return ctx.Err()
			}
			buffer = buffer[:len(c.data)]
			if err := span.readAt(buffer, offset); err != nil {
				return err
			}
			if bytes.Equal(buffer, c.data) {
				free <- buffer
			} else {
				c.data, c.zero = buffer, false
			}
		}
		select {
		case full <- c:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// nextData returns the first offset from this one on that is not in a hole, or offset itself if it cannot tell.
func (s Span) nextData(offset int64) int64 {
	next, err := s.File.Seek(s.Offset+offset, unix.SEEK_DATA)
	switch {
	case errors.Is(err, unix.ENXIO):
		return s.Size
	case err != nil:
		return offset
	}
	return next - s.Offset
}

func (s Span) readAt(p []byte, offset int64) error {
	_, err := s.File.ReadAt(p, s.Offset+offset)
	if errors.Is(err, io.EOF) {
		err = errors.New("it has become shorter")
	}
	if err != nil {
		return failure.Verification.Errorf("%s cannot be read at byte %d: %w; copy it again, to another medium", s.File.Name(), s.Offset+offset, err)
	}
	return nil
}
