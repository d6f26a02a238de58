package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A host that was never reached is probably misspelt or firewalled, so it gets few attempts, and none after a timeout.
const (
	unreachableAttempts = 3
	unreachablePatience = 5 * time.Second
)

// turnWait is the longest backoff of a download that waits for its turn at a host.
const turnWait = 2 * time.Second

// RetryAfterLimit is the Retry-After above which a request is not tried again, unless Options.MaxWait is longer. It
// outlasts a restart, or a limit that is counted by the minute. Longer waits come from hourly quotas.
const RetryAfterLimit = 5 * time.Minute

// Retry calls attempt until it succeeds or fails for good. It retries after a broken or silent connection made by
// Transport, and after a *StatusError, wrapped or not, of 408, 425, 429 or most of 5xx, unless its Retry-After is
// above RetryAfterLimit. name is passed to Progress.
func (f *Fetcher) Retry(ctx context.Context, name string, attempt func(context.Context) error) error {
	return f.retry(ctx, name, attempt, func() bool { return false })
}

// retry does not count a failed attempt after which advanced reports true, nor one that a host turned away while it
// served other downloads.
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
		// Some servers, GitHub among them, report a rate limit as 403.
		busy := answered && (status.temporary() || status.Code == http.StatusForbidden)
		if limit := max(f.opts.MaxWait, RetryAfterLimit); busy && status.RetryAfter > limit {
			return refuseToWait(err, status, limit)
		}
		if _, broken := errors.AsType[transient](err); !broken && (!answered || !status.temporary()) {
			return err
		}
		if _, down := errors.AsType[unreachable](err); !down {
			reached = true
		}

		var wait time.Duration
		crowd, _ := errors.AsType[turnedAway](err)
		switch {
		case advanced():
			failures, backoff, reached = 0, f.opts.Backoff, true
		case crowd.servedOthers:
			wait, backoff, reached = min(backoff, turnWait), min(2*backoff, turnWait), true
		default:
			failures++
			wait, backoff = backoff, min(2*backoff, f.opts.MaxWait)
		}
		if !reached && (failures >= min(unreachableAttempts, f.opts.Attempts) || time.Since(began) > unreachablePatience) {
			return fmt.Errorf("%w; check the address, the network and the proxy settings, or use a mirror", err)
		}
		if failures >= f.opts.Attempts {
			return fmt.Errorf("%w; gave up after attempt %d, try again later", err, failures)
		}
		if answered && status.RetryAfter > 0 {
			wait, crowd.freed = max(wait, status.RetryAfter), nil
		}
		wait = min(wait, f.opts.MaxWait)
		f.opts.Progress.Retry(name, err, wait)
		select {
		case <-ctx.Done():
		case <-crowd.freed:
		case <-time.After(wait):
		}
	}
	return ctx.Err()
}

// refuseToWait explains err, an answer whose Retry-After is above limit.
func refuseToWait(err error, status *StatusError, limit time.Duration) error {
	cause := "the server"
	if status.Code == http.StatusTooManyRequests {
		cause = "the server's rate limit is used up, and it"
	}
	return fmt.Errorf("%w; %s asks for a wait of %s (Retry-After), which is above the limit of %s; "+
		"try again then, log in if that gives you a higher quota, or download through a mirror",
		err, cause, describeWait(status.RetryAfter), describeWait(limit))
}

// describeWait writes 6h for 6h0m0s. It gives no figure for an absurd wait, which may have overflowed.
func describeWait(wait time.Duration) string {
	if wait > 365*24*time.Hour {
		return "more than a year"
	}
	text := wait.Round(time.Second).String()
	if minutes, whole := strings.CutSuffix(text, "m0s"); whole {
		return strings.Replace(minutes+"m", "h0m", "h", 1)
	}
	return text
}
