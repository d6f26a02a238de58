package fetch

import (
	"net/http"
	"net/url"
	"time"
)

// turnedAway is the failure of a request that a host may have refused or ignored because of our other downloads, as
// one does that limits each client's connections.
type turnedAway struct {
	error
	servedOthers bool            // the host has sent more of a large file since this download was last turned away
	freed        <-chan struct{} // closed when the next such download ends
}

func (e turnedAway) Unwrap() error { return e.error }

func (d *download) turnedAway(by *url.URL, err error) turnedAway {
	h := d.fetcher.host(by)
	received := h.received.Load()
	served := d.hostSent != nil && *d.hostSent != received
	d.hostSent = &received
	return turnedAway{error: err, servedOthers: served, freed: h.nextEnd()}
}

// refusal returns the error for an answer that does not bring the file.
func (d *download) refusal(resp *http.Response) error {
	status := &StatusError{Code: resp.StatusCode, URL: redact(resp.Request.URL), RetryAfter: retryAfter(resp.Header, time.Now())}
	if !overloaded(status) {
		return status
	}
	h, err := d.fetcher.host(resp.Request.URL), d.turnedAway(resp.Request.URL, status)
	if !h.asked.Load() {
		return err
	}
	h.failed(status)
	// Ranges may have used up a quota, which most servers count by the minute. The default five waits outlast that.
	if status.Code == http.StatusTooManyRequests && status.RetryAfter == 0 && h.downloads.Load() == 0 {
		d.quotaWait = min(max(3*d.quotaWait, d.fetcher.opts.Backoff), time.Minute)
		status.RetryAfter = d.quotaWait
	}
	return err
}
