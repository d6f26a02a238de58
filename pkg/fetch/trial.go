package fetch

import (
	"slices"
	"time"
)

const (
	// More connections take a few round trips to open, so enough bytes and time must remain to make up for that.
	minRemaining     = 2 << 20
	minRemainingTime = 500 * time.Millisecond
	// A probe may hold up the server for as long as the first request did, so this many times that must remain.
	probeShare = 5
	// A probe has failed if the first connection keeps less than this part of its rate meanwhile.
	undisturbed = 0.85

	// A lone range carries enough bytes to show whether it takes them from the first connection. The ranges of a wider
	// probe only time the server's answers.
	probeTime = 30 * time.Millisecond
	minProbe  = 4 << 10
	maxProbe  = 1 << 20
	widerBy   = 4
)

// probe is a trial of ranges that risks little: the first connection reads on, and the probe's few bytes are discarded.
// They come from the end of the file, where some servers take longest to answer.
type probe struct {
	*batch
	before   rate        // of the first connection
	narrower requestCost // from the probe that this one widens, if any
}

// steer is called whenever the gauge has a sample of the first connection and no pieces are under way.
func (s *parallelReader) steer() {
	if s.probe != nil && !s.probe.finished() {
		return
	}
	seen := s.gauge.take()
	r := seen.rate()
	if s.probe != nil {
		r = max(r, s.probe.before)
		s.judgeProbe(seen)
	}
	// A new connection takes several round trips to reach the rate that an earlier one had.
	starting := r < s.host.knownCost().alone*3/4 && r > s.latest*5/4
	s.latest = r
	remaining := s.total - s.at
	if seen.slow() && !starting && remaining >= minRemaining/2 && s.host.welcomes() && !s.host.probing.Load() {
		s.consider(r, remaining)
	}
}

// consider starts the pieces if they are sure to gain, or else a probe if that could show them to.
func (s *parallelReader) consider(r rate, remaining int64) {
	free, cost := len(s.lanes), s.host.knownCost()
	s.long = s.long || remaining >= minRemaining && r.timeFor(remaining) >= minRemainingTime
	// One lane would be no faster than the connection that it replaces.
	if free < 2 || !s.long {
		return
	}
	if !cost.covers(s.total) {
		s.startProbe(r, requestCost{})
		return
	}
	p := newPlan(remaining, r, free, cost)
	// One request can hide a cost that a whole round of them would make felt.
	risky := cost.width == 1 && time.Duration(free)*cost.latency > p.alone/10
	switch {
	case p.gains(p.worst) && !risky:
		s.spread(r, p)
	case p.gains(p.best) && cost.width < free && !cost.serial:
		s.startProbe(r, cost)
	case cost.stale():
		s.startProbe(r, requestCost{})
	}
}

func (s *parallelReader) startProbe(r rate, narrower requestCost) {
	remaining := s.total - s.at
	width, size := widerBy*narrower.width, int64(minProbe)
	if width == 0 {
		if r.timeFor(remaining) < max(minRemainingTime, probeShare*s.answeredIn) {
			return
		}
		width, size = 1, max(min(r.bytesIn(probeTime), remaining/100, maxProbe), minProbe)
	}
	if !s.host.probing.CompareAndSwap(false, true) {
		return
	}
	s.probe = &probe{batch: s.newBatch(), before: r, narrower: narrower}
	for i := range int64(width) {
		if buf, ok := s.lanes.take(); ok {
			s.probe.request(s.total-(i+1)*size, size, buf)
		}
	}
}

// judgeProbe records what a finished probe has shown, given the first connection's sample from the same time.
func (s *parallelReader) judgeProbe(seen sample) {
	p := s.probe
	defer s.endProbe()
	switch err := p.failure(); {
	case len(p.pieces) == 0: // other downloads took the lanes
	case err != nil:
		s.host.failed(err)
	case seen.rate() >= fastEnough:
		s.host.setBack(seen.elapsed)
	case seen.rate() < undisturbed*p.before:
		s.host.setBack(seen.elapsed - p.before.timeFor(seen.bytes))
	default:
		s.host.learn(p.cost(max(p.before, seen.rate()), s.total))
	}
}

func (p *probe) cost(r rate, fileSize int64) requestCost {
	last := slices.MaxFunc(p.pieces, func(a, b *piece) int { return a.ended.Compare(b.ended) })
	cost := requestCost{width: len(p.pieces), alone: r, fileSize: fileSize, measured: time.Now()}
	cost.latency = max(last.ended.Sub(p.began)-r.timeFor(int64(len(last.buf))), p.narrower.latency)
	cost.serial = p.narrower.width > 0 && cost.spacing() > p.narrower.spacing()*3/4
	return cost
}

func (s *parallelReader) endProbe() {
	s.probe.release()
	s.probe = nil
	s.host.probing.Store(false)
}
