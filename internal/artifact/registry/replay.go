package registry

import (
	"errors"
	"io"
	"math"
	"sync"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// replayWindow is roughly how much of a request can be in socket buffers, and so be lost, when a connection is cut.
	replayWindow = 8 << 20
	// maxFill limits one Read. A Read may scribble on all of its buffer, so the ring exceeds the window by this much.
	maxFill = 64 << 10
	// unknownSize is the size of a blob that is made as it is sent, until its end has been read.
	unknownSize = math.MaxInt64
)

var errSuperseded = errors.New("the request is over")

// replay reads a stream that cannot seek and is slow to open. It keeps the latest bytes, to resend them after a cut.
type replay struct {
	open func() (io.ReadCloser, error)

	// mu is needed because the transport may still be reading a body after its request has failed.
	mu       sync.Mutex
	size     int64
	current  *section
	transfer fetch.Transfer
	stream   io.ReadCloser
	read     int64
	// recent is a ring, with the stream's byte i at i % len(recent).
	recent []byte
	err    error
	// seen has hashed the first hashed bytes of a stream whose size was unknown.
	seen   store.Hasher
	hashed int64
}

// section is a request's body. Reading it fails once a newer section exists.
type section struct {
	*replay
	at, end int64
}

// section returns the bytes from one offset up to another.
func (r *replay) section(from, to int64) (io.ReadCloser, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil && (r.stream == nil || from < r.read-replayWindow) {
		r.reopen()
	}
	for r.err == nil && r.read < from {
		r.fill(from - r.read)
	}
	if r.err != nil {
		return nil, r.err
	}
	r.current = &section{replay: r, at: from, end: to}
	return r.current, nil
}

// ahead reads a stream of unknown size up to an offset. If the stream ends on the way, it returns what the blob is.
func (r *replay) ahead(to int64) (blob store.Blob, ended bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = nil
	if r.err == nil && r.stream == nil {
		r.reopen()
	}
	for r.err == nil && r.read < min(to, r.size) {
		r.fill(to - r.read)
	}
	return r.seen.Blob(), r.size != unknownSize, r.err
}

func (r *replay) reopen() {
	if r.stream != nil {
		_ = r.stream.Close()
	} else {
		r.recent = make([]byte, min(r.size, replayWindow+maxFill))
	}
	r.read = 0
	if r.stream, r.err = r.open(); r.err != nil {
		r.stream = nil
	}
}

// ring returns up to n bytes of recent, starting where the stream's byte at offset at belongs.
func (r *replay) ring(at, n int64) []byte {
	rest := r.recent[at%int64(len(r.recent)):]
	return rest[:min(n, int64(len(rest)))]
}

// fill reads up to n more bytes of the stream.
func (r *replay) fill(n int64) {
	buffer := r.ring(r.read, min(n, maxFill))
	got, err := r.stream.Read(buffer)
	if end := r.read + int64(got); r.size == unknownSize && end >= r.hashed {
		_, _ = r.seen.Write(buffer[r.hashed-r.read : got])
		r.hashed = end
		if err == io.EOF {
			r.size = end
		}
	}
	switch {
	case err != nil && err != io.EOF:
		r.err = err
	case err != nil && r.read+int64(got) < r.size:
		r.err = failure.Verification.Errorf("a blob of %d bytes ends after %d; copy the bundle again", r.size, r.read+int64(got))
	default:
		r.read += int64(got)
	}
}

// total is the size for a report of progress, where 0 means unknown.
func (r *replay) total() int64 {
	if r.size == unknownSize {
		return 0
	}
	return r.size
}

func (r *replay) sourceError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// reached returns how far the stream has been read.
func (r *replay) reached() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.read
}

func (r *replay) close(outcome error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = nil
	r.transfer.Done(outcome)
	if r.stream != nil {
		_ = r.stream.Close()
	}
}

func (s *section) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.at == s.end:
		return 0, io.EOF
	case s.current != s:
		return 0, errSuperseded
	case s.err == nil && s.at == s.read:
		s.fill(min(int64(len(p)), s.end-s.at))
	}
	if s.err != nil {
		return 0, s.err
	}
	n := copy(p, s.ring(s.at, min(s.read, s.end)-s.at))
	s.at += int64(n)
	s.transfer.Update(s.at, s.total())
	return n, nil
}

func (*section) Close() error { return nil }
