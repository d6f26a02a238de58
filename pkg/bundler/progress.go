package bundler

import (
	"fmt"
	"sync"
	"time"

	"github.com/bundler/bundler/pkg/fetch"
)

// Progress is one report of what is going on. Its texts are for people, and may change between releases.
type Progress struct {
	// Step says what is being done, such as "fetching rke2.linux-amd64.tar.gz".
	Step string
	// Done and Total count the step's bytes. Total is 0 if it is not known, or if the step is not counted in bytes.
	Done, Total int64
}

// callbacks passes on the reports of a build, which come from several goroutines, one at a time.
type callbacks struct {
	mu       sync.Mutex
	progress func(Progress)
	warning  func(string)
}

func call[T Progress | string](c *callbacks, callback func(T), value T) {
	if callback != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		callback(value)
	}
}

func (c *callbacks) Stepf(format string, args ...any) {
	call(c, c.progress, Progress{Step: fmt.Sprintf(format, args...)})
}

func (c *callbacks) Warnf(format string, args ...any) {
	call(c, c.warning, fmt.Sprintf(format, args...))
}

func (c *callbacks) Waiting(name string) { c.Stepf("waiting for another download of %s", name) }

func (c *callbacks) Retry(name string, cause error, _ time.Duration) {
	c.Warnf("%s: %v; trying again", name, cause)
}

func (c *callbacks) Start(name string, size, have int64) fetch.Transfer {
	t := transfer{c, "fetching " + name}
	t.Update(have, size)
	return t
}

func (c *callbacks) Work(doing, _, name string, _ int64) fetch.Transfer {
	return transfer{c, doing + " " + name}
}

type transfer struct {
	*callbacks
	step string
}

func (t transfer) Update(done, total int64) {
	call(t.callbacks, t.progress, Progress{t.step, done, total})
}

func (transfer) Done(error) {}
