package fetch

import "time"

const (
	gaugeWindow = 150 * time.Millisecond
	// Above this many bytes a second, the processor and the disk matter more than the connection.
	fastEnough = 64 << 20
	// More connections take a few round trips to open, so the rest of the file must be worth that.
	minRest     = 2 << 20
	minRestTime = 500 * time.Millisecond
)

// gauge tells a slow connection from a fast one, and from a slow reader.
type gauge struct {
	since  time.Time
	waited time.Duration
	bytes  int64
}

// slow takes note of a read of n bytes. At the end of each window, it reports whether
// the connection held us up, and would go on doing so for the rest bytes to come.
func (g *gauge) slow(began, ended time.Time, n int, rest int64) bool {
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
	return rate < fastEnough && waited >= elapsed*3/4 && rest >= minRest && float64(rest) >= rate*minRestTime.Seconds()
}
