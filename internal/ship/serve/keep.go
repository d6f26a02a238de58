package serve

import (
	"io"

	"github.com/bundler/bundler/pkg/store"
)

// keep is a catalog.Keep. What it stores need not be trusted, since a blob is verified whenever it is sent.
func (s *scratch) keep(hint store.Digest, size int64) (io.Writer, func(store.Digest)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.unusable || s.places[hint] != nil {
		return nil, nil
	}
	at := &place{offset: s.size, filled: make(chan struct{})}
	s.size += size
	w := &forgiving{w: io.NewOffsetWriter(s.file, at.offset)}
	return w, func(digest store.Digest) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		switch {
		case w.err != nil:
			s.giveUp(w.err)
		case s.places[digest] == nil:
			close(at.filled)
			s.places[digest] = at
		}
	}
}

// forgiving notes a failed write instead of returning it, so that a full disk does not end the scan.
type forgiving struct {
	w   io.Writer
	err error
}

func (f *forgiving) Write(p []byte) (int, error) {
	if f.err == nil {
		_, f.err = f.w.Write(p)
	}
	return len(p), nil
}
