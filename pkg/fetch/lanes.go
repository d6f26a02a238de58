package fetch

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

const (
	maxLanes = 16
	// A piece starts small, so that a thin link shows progress and loses little to a cut. It grows while it comes quickly.
	minPiece   = 256 << 10
	maxPiece   = 2 << 20
	quickPiece = time.Second
	// Lanes that fail before this many pieces have cost more than they brought.
	piecesToPay = 16
)

// lanes holds the buffers of a Fetcher's extra connections, and so limits their number and memory.
type lanes chan []byte

func newLanes(jobs int) lanes {
	if jobs == 1 {
		return nil
	}
	l := make(lanes, min(2*jobs, maxLanes))
	for range cap(l) {
		l <- nil
	}
	return l
}

// spread reads the rest of a file in order. Once the first answer proves slow, it asks for the
// ranges ahead on other connections. They wait in memory, so what is on disk never has a gap.
type spread struct {
	ctx   context.Context
	stop  context.CancelFunc
	lanes lanes
	// fill reads the range that starts at from into buf, and returns how much of it came.
	fill func(ctx context.Context, from int64, buf []byte) (int, error)

	first io.ReadCloser // nil once the pieces have taken over
	gauge gauge

	at, total int64
	ahead     []*piece // in order, with no gaps
	next      int64    // where they end
	size      int64    // of the next piece
	delivered int
	failed    bool
}

type piece struct {
	from int64
	buf  []byte
	done chan struct{}

	// Set before done is closed.
	unread []byte
	err    error
	took   time.Duration
}

func (s *spread) Read(p []byte) (int, error) {
	switch {
	case s.first != nil && len(s.ahead) == 0:
		return s.readAlone(p)
	case s.first != nil && s.at < s.ahead[0].from:
		n, err := s.first.Read(p[:min(int64(len(p)), s.ahead[0].from-s.at)])
		s.at += int64(n)
		s.failed = s.failed || err != nil
		return n, err
	case s.at == s.total:
		return 0, io.EOF
	}
	head := s.ahead[0]
	<-head.done
	if s.first != nil {
		// The first answer is given up only for a server that has shown that it serves ranges beside it.
		if head.err != nil {
			s.failed = true
			s.release()
			return s.readAlone(p)
		}
		_ = s.first.Close()
		s.first = nil
	}
	n := copy(p, head.unread)
	head.unread, s.at = head.unread[n:], s.at+int64(n)
	if len(head.unread) > 0 {
		return n, nil
	}
	if head.err != nil {
		s.failed = true
		return n, head.err
	}
	s.ahead, s.delivered = s.ahead[1:], s.delivered+1
	if head.took < quickPiece {
		s.size = max(s.size, min(2*int64(len(head.buf)), maxPiece))
	}
	s.ask(head.buf)
	s.widen()
	return n, nil
}

func (s *spread) readAlone(p []byte) (int, error) {
	began := time.Now()
	n, err := s.first.Read(p)
	s.at += int64(n)
	// One lane would be no faster than the connection that it replaces.
	if s.gauge.slow(began, time.Now(), n, s.total-s.at) && err == nil && !s.failed && len(s.lanes) >= 2 {
		s.size, s.next = minPiece, s.at+minPiece
		s.widen()
	}
	return n, err
}

// widen takes the lanes that no other download has.
func (s *spread) widen() {
	for s.next < s.total {
		select {
		case buf := <-s.lanes:
			s.ask(buf)
		default:
			return
		}
	}
}

// ask sends a lane for the next piece, or frees it if there is none.
func (s *spread) ask(buf []byte) {
	size := int(min(s.size, s.total-s.next))
	if size == 0 {
		s.lanes <- buf
		return
	}
	p := &piece{from: s.next, buf: slices.Grow(buf[:0], maxPiece)[:size], done: make(chan struct{})}
	s.ahead, s.next = append(s.ahead, p), s.next+int64(size)
	go func() {
		defer close(p.done)
		began := time.Now()
		n, err := s.fill(s.ctx, p.from, p.buf)
		p.unread, p.err, p.took = p.buf[:n], err, time.Since(began)
	}()
}

// release ends the requests for pieces, and frees their lanes.
func (s *spread) release() {
	s.stop()
	for _, p := range s.ahead {
		<-p.done
		s.lanes <- p.buf
	}
	s.ahead = nil
}

// wasted reports whether another attempt at the file should keep to one connection, after one that ended in err.
func (s *spread) wasted(err error) bool {
	_, refused := errors.AsType[*StatusError](err)
	return refused || s.failed && s.delivered < piecesToPay
}
