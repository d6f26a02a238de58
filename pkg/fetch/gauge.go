package fetch

import "time"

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
