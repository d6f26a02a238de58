package fetch

import (
	"context"
	"errors"
	"io"
	"time"
)

// errGaveWay ends a parallelReader whose pieces have stopped, so that one ordinary request brings the rest.
var errGaveWay = errors.New("the parallel ranges gave way")

// parallelReader reads the rest of a file in order, starting with the response to an ordinary request.
//
// If that first connection is slow, a probe finds out what ranges cost (trial.go). If they will gain (plan.go), pieces
// further on are requested on other connections, and take over when the first connection reaches them. They wait in
// memory, so the file on disk never has a gap. If they then fall behind one connection (ledger.go), they give way.
type parallelReader struct {
	*ranges
	ctx   context.Context
	lanes lanes
	at    int64

	first      io.ReadCloser // nil once the pieces have taken over
	answeredIn time.Duration // how long its request took
	gauge      gauge
	long       bool // the first connection has been slow with enough of the file to go
	latest     rate // of the gauge's last sample
	doubted    rate // if pieces gave way to see whether one connection had become faster, its rate before; or 0

	probe *probe // nil unless one is under way

	ahead     *batch // nil, or pieces in order with no gaps
	next      int64  // where they end
	plan      plan
	ledger    ledger
	givingWay bool
}

func (s *parallelReader) Read(p []byte) (int, error) {
	if s.first != nil && s.ahead != nil {
		s.handOver()
	}
	switch {
	case s.first != nil:
		return s.readFirst(p)
	case s.at == s.total:
		return 0, io.EOF
	case len(s.ahead.pieces) == 0:
		return 0, errGaveWay
	}
	return s.readPiece(p)
}

func (s *parallelReader) readFirst(p []byte) (int, error) {
	if s.ahead != nil {
		p = p[:min(int64(len(p)), s.ahead.pieces[0].from-s.at)]
	}
	began := time.Now()
	n, err := s.first.Read(p)
	s.at += int64(n)
	s.host.received.Add(int64(n))
	switch {
	case err != nil && s.ahead != nil && s.ctx.Err() == nil:
		// Some servers drop a client's older connection when it opens more.
		s.host.failed(err)
	case s.gauge.record(began, time.Now(), n) && err == nil && s.ahead == nil:
		s.steer()
	}
	return n, err
}

func (s *parallelReader) newBatch() *batch {
	ctx, stop := context.WithCancel(s.ctx)
	return &batch{ctx: ctx, stop: stop, lanes: s.lanes, ranges: s.ranges, began: time.Now()}
}

// spread requests the first pieces. The first connection, whose rate is r, reads on until it reaches them.
func (s *parallelReader) spread(r rate, p plan) {
	s.ahead, s.next, s.plan = s.newBatch(), s.at+p.lead, p
	s.ledger = newLedger(s.host, r, p.round)
	s.widen()
	if len(s.ahead.pieces) < 2 { // other downloads took the lanes
		s.dropPieces()
		return
	}
	if r < s.doubted*3/2 {
		s.host.bursts.Store(true)
	}
	s.doubted = 0
}

// handOver closes the first connection if it has reached the pieces, or drops the pieces if they are in trouble.
func (s *parallelReader) handOver() {
	if err := s.ahead.failure(); err != nil {
		s.host.failed(err)
		s.dropPieces()
		return
	}
	if s.at < s.ahead.pieces[0].from {
		return
	}
	// The first connection may have been slow only for a while.
	received, quickened := s.ahead.received.Load(), s.gauge.rate() > 2*s.ledger.alone
	switch {
	case quickened && received <= (s.next-s.at)/2:
		s.host.learn(requestCost{})
		s.dropPieces()
		return
	case received < s.plan.lead/8: // new connections start slowly, but not as slowly as that
		s.host.setBack(time.Since(s.ahead.began))
		s.dropPieces()
		return
	case quickened:
		s.ledger.alone = s.gauge.rate()
	}
	_ = s.first.Close()
	s.first = nil
}

func (s *parallelReader) readPiece(p []byte) (int, error) {
	head := s.ahead.pieces[0]
	<-head.done
	n := copy(p, head.unread)
	head.unread, s.at = head.unread[n:], s.at+int64(n)
	if len(head.unread) > 0 {
		return n, nil
	}
	if head.err != nil {
		// Pieces that have saved time are worth starting again after a cut.
		if overloaded(head.err) || s.ledger.saved < maxSaved {
			s.host.failed(head.err)
		}
		// The retry makes an ordinary request, which shows whether the fault is lasting.
		return n, transient{head.err}
	}
	s.ahead.pieces = s.ahead.pieces[1:]
	s.givingWay = s.givingWay || s.next < s.total && !s.keepsGoing(head)
	if s.givingWay || s.next == s.total {
		s.lanes <- head.buf
	} else {
		s.requestPiece(head.buf)
		s.widen()
	}
	return n, nil
}

// keepsGoing reports whether more pieces should be requested, after this one has been read.
func (s *parallelReader) keepsGoing(read *piece) bool {
	if s.ahead.failure() != nil || !s.host.welcomes() {
		return false
	}
	switch s.ledger.enter(read, s.total-s.next) {
	case losing:
		s.host.setBack(s.answeredIn + s.ledger.round - s.ledger.saved)
		return false
	case outrun:
		s.doubted = s.ledger.alone
		return false
	default:
		return true
	}
}

// widen requests a piece on each lane that is free.
func (s *parallelReader) widen() {
	for s.next < s.total {
		buf, ok := s.lanes.take()
		if !ok {
			return
		}
		s.requestPiece(buf)
	}
}

func (s *parallelReader) requestPiece(buf []byte) {
	size := min(s.plan.piece, s.total-s.next)
	s.ahead.request(s.next, size, buf)
	s.next += size
}

func (s *parallelReader) dropPieces() {
	s.ahead.release()
	s.ahead, s.gauge = nil, gauge{}
}

// release ends all requests for ranges, and frees their lanes.
func (s *parallelReader) release() {
	defer s.host.endDownload()
	if s.ahead != nil {
		s.dropPieces()
	}
	if s.probe == nil {
		return
	}
	defer s.endProbe()
	switch err, waited := s.probe.failure(), time.Since(s.probe.began); {
	case err != nil:
		s.host.failed(err)
	case waited > 2*shortSample: // a server that takes one request at a time never answers a probe
		s.host.setBack(waited)
	}
}
