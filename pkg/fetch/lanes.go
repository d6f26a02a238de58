package fetch

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxLanes = 16
	// pieceTries limits the requests for one piece, of which each but the last was cut after bringing some bytes.
	pieceTries = 3
)

var errUnwanted = errors.New("an earlier range has failed")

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

// take returns the buffer of a lane, if one is free.
func (l lanes) take() ([]byte, bool) {
	select {
	case buf := <-l:
		return buf, true
	default:
		return nil, false
	}
}

// piece is a range of a file, which one lane downloads into its buffer.
type piece struct {
	from int64
	buf  []byte
	done chan struct{}

	// These are set before done is closed.
	unread []byte
	err    error
	ended  time.Time
	flow   sample // of the body after its first read, which leaves out the server's time to answer
}

// batch is the pieces that one download has under way. Only that download's goroutine may request or release them.
type batch struct {
	ctx    context.Context
	stop   context.CancelFunc
	lanes  lanes
	ranges *ranges
	began  time.Time
	pieces []*piece

	running  atomic.Int32
	received atomic.Int64

	mu       sync.Mutex
	err      error // of the failed piece that is nearest to the start of the file
	failedAt int64
}

// request starts to download a piece into a lane's buffer.
func (b *batch) request(from, size int64, buf []byte) {
	p := &piece{from: from, buf: slices.Grow(buf[:0], maxPiece)[:size], done: make(chan struct{})}
	b.pieces = append(b.pieces, p)
	b.ranges.host.asked.Store(true)
	b.running.Add(1)
	go func() {
		defer close(p.done)
		defer b.running.Add(-1)
		for range pieceTries {
			had := len(p.unread)
			p.err = b.fill(p)
			if p.err == nil || len(p.unread) == had || !b.wants(p) {
				break
			}
		}
		p.ended = time.Now()
		b.note(p)
	}()
}

// fill makes one request for what p lacks.
func (b *batch) fill(p *piece) error {
	have := len(p.unread)
	body, err := b.ranges.open(b.ctx, p.from+int64(have), int64(len(p.buf)-have))
	if err != nil {
		return err
	}
	defer body.Close()
	for last := (time.Time{}); have < len(p.buf); {
		if !b.wants(p) {
			return errUnwanted
		}
		n, err := body.Read(p.buf[have:])
		now := time.Now()
		if !last.IsZero() {
			p.flow.bytes, p.flow.elapsed = p.flow.bytes+int64(n), p.flow.elapsed+now.Sub(last)
		}
		have, last = have+n, now
		p.unread = p.buf[:have]
		b.received.Add(int64(n))
		b.ranges.host.received.Add(int64(n))
		if errors.Is(err, io.EOF) {
			err = errPartOnly
		}
		if err != nil && have < len(p.buf) {
			return err
		}
	}
	return nil
}

func (b *batch) note(p *piece) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.err != nil && (b.err == nil || p.from < b.failedAt) {
		b.err, b.failedAt = p.err, p.from
	}
}

// wants reports whether p can still be used. The file has no gaps, so nothing after a failed piece can.
func (b *batch) wants(p *piece) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err == nil || p.from < b.failedAt
}

func (b *batch) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func (b *batch) finished() bool { return b.running.Load() == 0 }

// release ends the requests, and frees their lanes.
func (b *batch) release() {
	b.stop()
	for _, p := range b.pieces {
		<-p.done
		b.lanes <- p.buf
	}
	b.pieces = nil
}
