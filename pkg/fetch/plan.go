package fetch

import "time"

const (
	minPiece = 64 << 10
	maxPiece = 2 << 20
	// On a slow link a piece takes about pieceTime, so that progress shows and a cut loses little.
	pieceTime = time.Second
	slowPiece = 256 << 10
)

// requestCost is what a probe has shown about a host. The zero value means that nothing is known.
type requestCost struct {
	width    int           // how many ranges the probe requested at once
	latency  time.Duration // how much longer the last of them took than its bytes would on the first connection
	serial   bool          // the server prepares one answer at a time, so a wider probe would show nothing new
	alone    rate          // of the first connection
	fileSize int64
	measured time.Time
}

// spacing is the longest that one request can keep the next waiting.
func (c requestCost) spacing() time.Duration { return c.latency / time.Duration(c.width) }

// covers reports whether the cost holds for a file. Some servers copy the whole file for each request, or read up to
// the range's start, so a small file says little about a large one.
func (c requestCost) covers(size int64) bool { return c.width > 0 && size/2 <= c.fileSize }

// stale reports whether another probe would be negligible beside the time since this one.
func (c requestCost) stale() bool { return time.Since(c.measured) > 100*max(c.latency, shortSample) }

// plan divides the rest of a file between the first connection and the lanes.
type plan struct {
	lead  int64         // what the first connection reads while the first pieces arrive
	piece int64         // the size of a piece
	round time.Duration // what one piece should take

	// These forecast the time to the end of the file.
	alone time.Duration // on the first connection
	best  time.Duration // if the server prepares all answers at once
	worst time.Duration // if it prepares no more at once than it has been seen to
}

// newPlan uses as few rounds of requests as it can, and sizes the pieces so that the last round fills every lane.
func newPlan(remaining int64, r rate, lanes int, cost requestCost) plan {
	largest := min(max(r.bytesIn(max(pieceTime, 4*cost.latency)), slowPiece), maxPiece)
	early := min(r.bytesIn(cost.latency), remaining)
	shared, n := remaining-early, int64(lanes)
	rounds := max(ceilDiv(shared-largest, n*largest), 1)
	piece := max(ceilDiv(shared, n*rounds+1), minPiece)
	p := plan{lead: early + piece, piece: piece, round: cost.latency + r.timeFor(piece), alone: r.timeFor(remaining)}
	p.best = time.Duration(rounds) * p.round
	p.worst = max(p.best, time.Duration(ceilDiv(shared-piece, piece))*cost.spacing()+r.timeFor(piece))
	return p
}

// gains reports whether a forecast is far enough below one connection's time to be worth the risk.
func (p plan) gains(forecast time.Duration) bool { return forecast <= p.alone/5*4 }

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
