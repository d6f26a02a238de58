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
	// Pieces start small, so that a slow link shows progress and loses little to a cut. They grow on a faster one.
	minPiece   = 256 << 10
	maxPiece   = 2 << 20
	quickPiece = time.Second
	// Extra connections that fail before delivering this many pieces have cost more time than they saved.
	breakEvenPieces = 16
)

// lanes is a pool of buffers, one for each extra connection, or lane. It limits their number and their memory.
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

// parallelReader reads the rest of a file in order. Once the first response proves slow, it requests the ranges ahead,
// called pieces, on other connections. Pieces wait in memory, so the file on disk never has a gap.
type parallelReader struct {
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

func (s *parallelReader) Read(p []byte) (int, error) {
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
		// Abandon the first response only once the server has shown that it serves a range in parallel with it.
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
	s.requestPiece(head.buf)
	s.widen()
	return n, nil
}

func (s *parallelReader) readAlone(p []byte) (int, error) {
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

// widen requests a piece on each lane that is free.
func (s *parallelReader) widen() {
	for s.next < s.total {
		select {
		case buf := <-s.lanes:
			s.requestPiece(buf)
		default:
			return
		}
	}
}

// requestPiece downloads the next piece into a lane's buffer, or frees the lane if no piece is left.
func (s *parallelReader) requestPiece(buf []byte) {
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
func (s *parallelReader) release() {
	s.stop()
	for _, p := range s.ahead {
		<-p.done
		s.lanes <- p.buf
	}
	s.ahead = nil
}

// backfired reports whether the next attempt should keep to one connection, after this one ended in err.
func (s *parallelReader) backfired(err error) bool {
	_, refused := errors.AsType[*StatusError](err)
	return refused || s.failed && s.delivered < breakEvenPieces
}

const (
	gaugeWindow = 150 * time.Millisecond
	// Above this many bytes a second, the processor and the disk matter more than the connection.
	fastEnough = 64 << 20
	// More connections take a few round trips to open, so enough bytes and time must remain to make up for that.
	minRemaining     = 2 << 20
	minRemainingTime = 500 * time.Millisecond
)

// gauge tells a slow connection from a fast one, and from a slow reader.
type gauge struct {
	since  time.Time
	waited time.Duration
	bytes  int64
}

// slow records a read of n bytes. At the end of each window, it reports whether most of the time went on waiting for a
// slow connection, and enough bytes remain for more connections to help.
func (g *gauge) slow(began, ended time.Time, n int, remaining int64) bool {
	if g.since.IsZero() {
		g.since = began
	}
	g.waited, g.bytes = g.waited+ended.Sub(began), g.bytes+int64(n)
	elapsed := ended.Sub(g.since)
	if elapsed < gaugeWindow {
		return false
	}
	rate, waited := float64(g.bytes)/elapsed.Seconds(), g.waited
	*g = gauge{}
	return rate < fastEnough && waited >= elapsed*3/4 && remaining >= minRemaining && float64(remaining) >= rate*minRemainingTime.Seconds()
}
