package fetch

import "time"

const (
	// A response often starts with a wait or a burst, so its first moments are not measured.
	warmUp = 25 * time.Millisecond
	// A sample lasts at least shortSample. Until it lasts longSample, it also needs sampleBytes.
	shortSample = 75 * time.Millisecond
	longSample  = 500 * time.Millisecond
	sampleBytes = 32 << 10
	// Above this many bytes a second, the processor and the disk matter more than the connection.
	fastEnough = 64 << 20
)

// rate is in bytes a second.
type rate float64

func rateOf(bytes int64, took time.Duration) rate {
	return rate(float64(bytes) / max(took, 1).Seconds())
}

// timeFor returns how long bytes take at this rate. It stops at a year, so that sums cannot overflow.
func (r rate) timeFor(bytes int64) time.Duration {
	const year = 365 * 24 * 60 * 60
	return time.Duration(min(float64(bytes)/float64(max(r, 1)), year) * float64(time.Second))
}

func (r rate) bytesIn(d time.Duration) int64 { return int64(float64(r) * d.Seconds()) }

// sample is a stretch of one connection's reads. It runs from the end of one read to the end of another, so that a
// server that sends in bursts is measured over whole bursts.
type sample struct {
	bytes   int64
	elapsed time.Duration
	waited  time.Duration // the part of elapsed that was spent in reads
}

func (s sample) rate() rate { return rateOf(s.bytes, s.elapsed) }

// slow tells a slow connection from a fast one, and from a slow reader.
func (s sample) slow() bool { return s.rate() < fastEnough && s.waited >= s.elapsed*3/4 }

// gauge takes samples of a connection.
type gauge struct {
	sample
	since time.Time
	warm  bool
}

// record adds a read of n bytes, and reports whether the sample is long enough to be taken.
func (g *gauge) record(began, ended time.Time, n int) bool {
	if g.since.IsZero() {
		g.since = ended
	}
	g.sample = sample{bytes: g.bytes + int64(n), elapsed: ended.Sub(g.since), waited: g.waited + ended.Sub(began)}
	if !g.warm && g.elapsed >= warmUp {
		g.take()
	}
	return g.elapsed >= longSample || g.elapsed >= shortSample && g.bytes >= sampleBytes
}

// take returns the sample, and starts the next.
func (g *gauge) take() sample {
	taken := g.sample
	*g = gauge{since: g.since.Add(g.elapsed), warm: true}
	return taken
}
