// Package progress reports steps and transfers to the user: as bars on a terminal, and as plain lines elsewhere.
package progress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/pkg/fetch"
)

// lineInterval is the least time between two lines about one transfer.
const lineInterval = 10 * time.Second

// maxWarnings limits the warnings that are kept, since some commands run for months.
const maxWarnings = 10_000

// Reporter implements fetch.Progress. It is safe for concurrent use.
type Reporter struct {
	out      io.Writer
	terminal bool

	mu sync.Mutex
	// bars exists only while transfers run, so that in between the terminal is free for results and prompts.
	bars     *display
	running  map[*mpb.Bar]bool
	resumed  map[string]time.Time
	warnings []string
}

// New returns a Reporter that writes to stderr.
func New(stderr io.Writer) *Reporter {
	r := &Reporter{out: stderr, running: map[*mpb.Bar]bool{}, resumed: map[string]time.Time{}}
	if f, ok := stderr.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		// A CI runner's terminal often has no size.
		width, _, err := term.GetSize(int(f.Fd()))
		r.terminal = err == nil && width > 0
	}
	return r
}

// Stepf prints a line, above any bars.
func (r *Reporter) Stepf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	line := printable(strings.TrimRight(fmt.Sprintf(format, args...), "\n")) + "\n"
	if r.bars != nil {
		if _, err := io.WriteString(r.bars, line); err == nil {
			return
		}
	}
	fmt.Fprint(r.out, line)
}

// Warnf prints a warning, above any bars.
func (r *Reporter) Warnf(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	r.Stepf("warning: %s", warning)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.warnings) < maxWarnings {
		r.warnings = append(r.warnings, warning)
	}
}

// Warnings returns the warnings so far, in order.
func (r *Reporter) Warnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}

// Close removes the bars of any unfinished transfers. Lines can still be printed afterwards.
func (r *Reporter) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.terminal = false
	r.stopBars()
}

// Waiting implements fetch.Progress.
func (r *Reporter) Waiting(name string) {
	r.Stepf("waiting for another download of %s", name)
}

// Retry implements fetch.Progress. Immediate reconnections are reported at most once every lineInterval.
func (r *Reporter) Retry(name string, cause error, wait time.Duration) {
	if wait > 0 {
		r.Warnf("%s: %v; trying again in %s", name, cause, wait.Round(time.Millisecond))
		return
	}
	r.mu.Lock()
	due := time.Since(r.resumed[name]) >= lineInterval
	if due {
		r.resumed[name] = time.Now()
	}
	r.mu.Unlock()
	if due {
		r.Warnf("%s: %v; reconnecting", name, cause)
	}
}

// Start implements fetch.Progress.
func (r *Reporter) Start(name string, size, have int64) fetch.Transfer {
	return r.start(&transfer{name: name, doing: "fetching", done: "fetched"}, size, have)
}

// Uploads returns a view of r that says "sending" and "sent" instead of "fetching" and "fetched".
func (r *Reporter) Uploads() fetch.Progress { return uploads{r} }

type uploads struct{ *Reporter }

func (u uploads) Start(name string, size, have int64) fetch.Transfer {
	return u.start(&transfer{name: name, doing: "sending", done: "sent"}, size, have)
}

// Work reports the progress of a local job of size bytes. doing and done are verbs such as "writing" and "wrote".
func (r *Reporter) Work(doing, done, name string, size int64) fetch.Transfer {
	return r.start(&transfer{name: name, doing: doing, done: done}, size, 0)
}

func (r *Reporter) start(t *transfer, size, have int64) fetch.Transfer {
	t.reporter, t.began, t.inherited = r, time.Now(), have
	t.printed = t.began
	t.have.Store(have)
	t.size.Store(size)
	if have > 0 {
		r.Stepf("resuming %s at %s", t.name, t.amount())
	}
	r.addBar(t)
	return t
}

// Update implements fetch.Transfer.
func (t *transfer) Update(have, size int64) {
	t.have.Store(have)
	t.size.Store(size)
	if t.bar == nil && time.Since(t.printed) >= lineInterval {
		t.printed = time.Now()
		t.reporter.Stepf("%s %s: %s, %s", t.doing, t.name, t.amount(), t.speed())
	}
}

// Done implements fetch.Transfer. The error itself is for the caller to print.
func (t *transfer) Done(err error) {
	t.reporter.removeBar(t)
	switch have := t.have.Load(); {
	case err == nil:
		t.reporter.Stepf("%s %s (%s)", t.done, t.name, bytesize.Size(have))
	case have > 0 && errors.Is(err, context.Canceled):
		t.reporter.Stepf("stopped %s at %s", t.name, t.amount())
	}
}

// printable replaces control characters, so that a name from a server cannot send escape codes to the terminal.
func printable(s string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return '?'
		}
		return c
	}, s)
}
