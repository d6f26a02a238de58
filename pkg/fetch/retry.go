package fetch

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A host that was never reached is probably misspelt or firewalled, so it gets few attempts, and none after a timeout.
const (
	unreachableAttempts = 3
	unreachablePatience = 5 * time.Second
)

// Retry calls attempt until it succeeds or fails for good. It retries after a broken or silent connection made by
// Transport, and after a *StatusError, wrapped or not, of 408, 425, 429 or most of 5xx. name is passed to Progress.
func (f *Fetcher) Retry(ctx context.Context, name string, attempt func(context.Context) error) error {
	return f.retry(ctx, name, attempt, func() bool { return false })
}

// retry does not count a failed attempt after which advanced reports true.
func (f *Fetcher) retry(ctx context.Context, name string, attempt func(context.Context) error, advanced func() bool) error {
	began, reached := time.Now(), false
	failures, backoff := 0, f.opts.Backoff
	for ctx.Err() == nil {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			break
		}
		err = scrubbed{err}
		status, answered := errors.AsType[*StatusError](err)
		if _, broken := errors.AsType[transient](err); !broken && (!answered || !status.temporary()) {
			return err
		}
		if _, down := errors.AsType[unreachable](err); !down {
			reached = true
		}

		var wait time.Duration
		if advanced() {
			failures, backoff, reached = 0, f.opts.Backoff, true
		} else {
			failures++
			wait, backoff = backoff, min(2*backoff, f.opts.MaxWait)
		}
		if !reached && (failures >= min(unreachableAttempts, f.opts.Attempts) || time.Since(began) > unreachablePatience) {
			return fmt.Errorf("%w; check the address, the network and the proxy settings, or use a mirror", err)
		}
		if failures >= f.opts.Attempts {
			return fmt.Errorf("%w; gave up after attempt %d, try again later", err, failures)
		}
		if answered {
			wait = max(wait, status.RetryAfter)
		}
		wait = min(wait, f.opts.MaxWait)
		f.opts.Progress.Retry(name, err, wait)
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return ctx.Err()
}
