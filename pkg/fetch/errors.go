package fetch

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
)

var (
	// ErrNotFound matches the answers 404 and 410, and a missing file:// file.
	ErrNotFound = errors.New("not found")
	// ErrOffline matches a refusal to use the network because of Options.Offline.
	ErrOffline = errors.New("the network is not used offline")
)

// StatusError is an HTTP answer other than success.
type StatusError struct {
	Code       int
	URL        string        // without credentials and query
	RetryAfter time.Duration // 0 if the server did not say
}

// CheckResponse returns a *StatusError unless resp's status is 2xx. It leaves the body alone.
func CheckResponse(resp *http.Response) error {
	if resp.StatusCode/100 == 2 {
		return nil
	}
	e := &StatusError{Code: resp.StatusCode, RetryAfter: retryAfter(resp.Header, time.Now())}
	if resp.Request != nil {
		e.URL = redact(resp.Request.URL)
	}
	return e
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.URL, e.Code, http.StatusText(e.Code)))
}

// Is matches ErrNotFound for 404 and 410, and marks every status as a network failure.
func (e *StatusError) Is(target error) bool {
	return target == failure.Network || target == ErrNotFound && (e.Code == http.StatusNotFound || e.Code == http.StatusGone)
}

func (e *StatusError) temporary() bool {
	switch e.Code {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported, http.StatusInsufficientStorage, http.StatusNetworkAuthenticationRequired:
		return false
	}
	return e.Code >= 500
}

func retryAfter(h http.Header, now time.Time) time.Duration {
	value := h.Get("Retry-After")
	// Some servers send a fraction, which the standard does not allow.
	whole, _, _ := strings.Cut(value, ".")
	if seconds, err := strconv.ParseUint(whole, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's clock may differ from ours.
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	return max(at.Sub(now), 0)
}

// transient marks a network failure that is worth a retry.
type transient struct{ error }

func (e transient) Unwrap() []error { return []error{e.error, failure.Network} }

// unreachable is a failure to connect at all.
type unreachable struct{ error }

func (e unreachable) Unwrap() error { return e.error }

func (it Item) tooLarge() error {
	return failure.Input.Errorf("the file is larger than the limit of %s; check that the URL is right", bytesize.Size(it.MaxSize))
}

func redact(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

var urlSecrets = regexp.MustCompile(`(://)(?:[^/\s"]*@)?([^?\s"]*)(?:\?[^\s"]*)?`)

// scrubbed hides the credentials and queries of URLs in the message of an error from another package.
type scrubbed struct{ error }

func (e scrubbed) Error() string { return scrub(e.error.Error()) }
func (e scrubbed) Unwrap() error { return e.error }

func scrub(text string) string { return urlSecrets.ReplaceAllString(text, "$1$2") }
