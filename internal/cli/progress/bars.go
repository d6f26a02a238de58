package progress

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/bundler/bundler/internal/base/bytesize"
)

const refreshInterval = 150 * time.Millisecond

// display is a set of bars that we refresh ourselves, because mpb buffers lines until it next draws, and drops them if
// it is shut down first.
type display struct {
	*mpb.Progress
	refresh, ended chan any
}

func newDisplay(out io.Writer) *display {
	d := &display{refresh: make(chan any), ended: make(chan any)}
	d.Progress = mpb.New(mpb.WithOutput(out), mpb.WithManualRefresh(d.refresh), mpb.WithShutdownNotifier(d.ended))
	go func() {
		for d.draw() {
			time.Sleep(refreshInterval)
		}
	}()
	return d
}

func (d *display) draw() bool {
	select {
	case d.refresh <- nil:
		return true
	case <-d.ended:
		return false
	}
}

func (d *display) close() {
	// An aborted bar is drawn once more before it goes.
	d.draw()
	d.draw()
	d.Shutdown()
}

// transfer is one download. Its bar reads the counters when it is drawn, so an update costs next to nothing.
type transfer struct {
	reporter       *Reporter
	name           string
	doing, done    string
	began, printed time.Time
	inherited      int64
	have, size     atomic.Int64
	bar            *mpb.Bar
}

func (t *transfer) amount() string {
	if size := t.size.Load(); size > 0 {
		return bytesize.Size(t.have.Load()) + " of " + bytesize.Size(size)
	}
	return bytesize.Size(t.have.Load())
}

func (t *transfer) speed() string {
	elapsed := max(time.Since(t.began), time.Millisecond)
	return bytesize.Size(int64(float64(max(t.have.Load()-t.inherited, 0))/elapsed.Seconds())) + "/s"
}

func (r *Reporter) addBar(t *transfer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.terminal {
		return
	}
	if r.bars == nil {
		r.bars = newDisplay(r.out)
	}
	style := mpb.BarStyle().Padding(" ").Build()
	fill := mpb.BarFillerFunc(func(w io.Writer, s decor.Statistics) error {
		s.Current, s.Total = t.have.Load(), t.size.Load()
		return style.Fill(w, s)
	})
	name := strings.Join(strings.Fields(printable(t.name)), " ")
	// If the bar cannot be added, the transfer is reported in plain lines.
	t.bar, _ = r.bars.Add(0, fill,
		mpb.PrependDecorators(decor.Name(fmt.Sprintf("%-32.32s", name))),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return fmt.Sprintf("%22s %11s", t.amount(), t.speed()) })),
	)
	if t.bar != nil {
		r.running[t.bar] = true
	}
}

func (r *Reporter) removeBar(t *transfer) {
	if t.bar == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t.bar.Abort(true)
	delete(r.running, t.bar)
	if len(r.running) == 0 {
		r.stopBars()
	}
}

func (r *Reporter) stopBars() {
	for bar := range r.running {
		bar.Abort(true)
	}
	if r.bars != nil {
		r.bars.close()
		r.bars = nil
	}
}
