package fetch

import (
	"errors"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// After a setback, a host gets no ranges for this many times the time lost. Each further one quadruples that.
	restFactor  = 20
	longestRest = 24 * time.Hour
	// failureCost stands for the time lost to a range that failed.
	failureCost = 250 * time.Millisecond
)

// host is what one run has learnt about ranges from one server. All downloads from that server share it.
type host struct {
	// These count only downloads that are large enough for ranges, while their bodies arrive.
	downloads atomic.Int64
	received  atomic.Int64

	probing atomic.Bool // a download is probing the host, and the others wait for its result
	asked   atomic.Bool // the host has been sent requests that one connection would not have needed
	bursts  atomic.Bool // each response starts faster than it goes on, so a piece's rate says nothing about a long one

	mu        sync.Mutex
	cost      requestCost
	refused   bool
	setbacks  int
	restUntil time.Time
	ended     chan struct{}
}

func (f *Fetcher) host(u *url.URL) *host {
	h, _ := f.hosts.LoadOrStore(origin(u), new(host))
	return h.(*host)
}

// nextEnd returns a channel that is closed when one of the counted downloads ends.
func (h *host) nextEnd() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended == nil {
		h.ended = make(chan struct{})
	}
	return h.ended
}

func (h *host) endDownload() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.downloads.Add(-1)
	if h.ended != nil {
		close(h.ended)
		h.ended = nil
	}
}

// welcomes reports whether ranges may be requested.
func (h *host) welcomes() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.refused && !time.Now().Before(h.restUntil)
}

func (h *host) knownCost() requestCost {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cost
}

func (h *host) learn(cost requestCost) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cost = cost
}

// setBack suspends ranges after they have lost time. The pause ends, because the cause may have been a passing one.
func (h *host) setBack(lost time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Now().Before(h.restUntil) {
		return // several downloads have met the same trouble
	}
	rest := restFactor * min(lost, longestRest)
	for range h.setbacks {
		rest = min(4*rest, longestRest)
	}
	h.cost, h.setbacks, h.restUntil = requestCost{}, h.setbacks+1, time.Now().Add(rest)
}

// gained notes that ranges have saved time.
func (h *host) gained() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.setbacks = 0
}

// failed notes the error of a range. If the server says that it has too many requests, ranges end for the run.
func (h *host) failed(err error) {
	if status, ok := errors.AsType[*StatusError](err); !ok || status.Code != http.StatusTooManyRequests {
		h.setBack(failureCost)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refused = true
}

// overloaded reports whether err is one of the answers by which servers limit requests or connections.
func overloaded(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && (status.Code == http.StatusTooManyRequests || status.Code == http.StatusServiceUnavailable)
}
