package fetch

import "time"

const (
	// Pieces must beat ordinary downloads by this factor.
	requiredGain = 1.1
	// Time saved carries pieces through a hiccup. It is capped, so that a lasting change is soon noticed.
	maxSaved = 2 * time.Second
)

type verdict int

const (
	gaining verdict = iota
	// losing means that ordinary downloads were about as fast, or faster.
	losing
	// outrun means that the bodies of pieces arrive so fast that one connection should be measured again.
	outrun
)

// ledger compares pieces with the connection that they replaced. It counts all bytes from the host, since on a shared
// link one download's pieces gain only what the other downloads lose.
type ledger struct {
	host  *host
	alone rate          // of the first connection
	round time.Duration // the shortest period that is judged
	saved time.Duration

	// These describe the current period.
	since     time.Time
	received  int64
	downloads int64
	flow      sample
}

func newLedger(h *host, alone rate, round time.Duration) ledger {
	l := ledger{host: h, alone: alone, round: max(round, shortSample)}
	l.startPeriod()
	return l
}

func (l *ledger) startPeriod() {
	l.since, l.received, l.downloads, l.flow = time.Now(), l.host.received.Load(), l.host.downloads.Load(), sample{}
}

// enter adds a finished piece, and judges the period if that is over. remaining is what has yet to be requested.
func (l *ledger) enter(p *piece, remaining int64) verdict {
	l.flow.bytes, l.flow.elapsed = l.flow.bytes+p.flow.bytes, l.flow.elapsed+p.flow.elapsed
	elapsed := time.Since(l.since)
	if elapsed < l.round*3/4 {
		return gaining
	}
	defer l.startPeriod()
	received := l.host.received.Load() - l.received
	required := requiredGain * l.alone * rate(min(l.downloads, l.host.downloads.Load()))
	l.saved = min(l.saved+required.timeFor(received)-elapsed, maxSaved)
	together := rateOf(received, elapsed)
	switch {
	case l.saved < 0:
		return losing
	case l.flow.rate() > min(requiredGain*together, 2*l.alone) && together.timeFor(remaining) >= minRemainingTime && !l.host.bursts.Load():
		return outrun
	case l.saved == maxSaved:
		l.host.gained()
	}
	return gaining
}
