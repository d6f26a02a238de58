package registry

import (
	"errors"
	"io"
	"sync"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
)

const (
	// replayWindow is roughly how much of a request can be in socket buffers, and so be lost, when a connection is cut.
	replayWindow = 8 << 20
	// maxFill limits one Read. A Read may scribble on all of its buffer, so the ring exceeds the window by this much.
	maxFill = 64 << 10
)

var errSuperseded = errors.New("the request is over")

// replay reads a stream that cannot seek and is slow to open. It keeps the latest bytes, to resend them after a cut.
type replay struct {
	open func() (io.ReadCloser, error)
	size int64

	// mu is needed because the transport may still be reading a body after its request has failed.
	mu       sync.Mutex
	current  *section
	transfer fetch.Transfer
	stream   io.ReadCloser
	read     int64
	// recent is a ring, with the stream's byte i at i % len(recent).
	recent []byte
	err    error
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
	got, err := r.stream.Read(r.ring(r.read, min(n, maxFill)))
	switch {
	case err != nil && err != io.EOF:
		r.err = err
	case err != nil && r.read+int64(got) < r.size:
		r.err = failure.Verification.Errorf("a blob of %d bytes ends after %d; copy the bundle again", r.size, r.read+int64(got))
	default:
		r.read += int64(got)
	}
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
	s.transfer.Update(s.at, s.size)
	return n, nil
}

func (*section) Close() error { return nil }
