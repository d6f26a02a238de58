package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const maxRedirects = 10

// source is an item and the URL from which to request it.
type source struct {
	Item
	fetcher  *Fetcher
	original *url.URL
	mirror   *url.URL // nil if none matches
}

func (f *Fetcher) locate(it Item) (*source, error) {
	u, err := parseURL(it.URL)
	if err != nil {
		return nil, failure.Input.Errorf("%s: the address %w", it.label(), err)
	}
	if it.Digest != "" {
		if _, err := store.ParseDigest(string(it.Digest)); err != nil {
			return nil, failure.Input.Errorf("%s: %w", it.label(), err)
		}
	}
	s := &source{Item: it, fetcher: f, original: u}
	if it.Transport == nil {
		s.mirror = mirrorOf(f.mirrors, u)
	}
	if f.opts.Offline && s.start().Scheme != "file" {
		lack := "is not in the cache"
		if it.Digest == "" {
			lack = "has no pinned digest to find in the cache"
		}
		return nil, failure.Network.Errorf("%s (%s) %s, and %w; run once without --offline, or give a file:// mirror",
			it.label(), redact(u), lack, ErrOffline)
	}
	return s, nil
}

func (s *source) start() *url.URL { return cmp.Or(s.mirror, s.original) }

func (it Item) label() string {
	if it.Name != "" {
		return scrub(it.Name)
	}
	u, err := parseURL(it.URL)
	if err != nil {
		return "download"
	}
	return path.Base(u.Host + u.Path)
}

// describe adds the item's name, its URLs and a remedy to err.
func (s *source) describe(err error) error {
	if err == nil {
		return nil
	}
	remedy := ""
	status, answered := errors.AsType[*StatusError](err)
	switch {
	case errors.Is(err, ErrNotFound) && s.mirror != nil:
		remedy = "; check that the mirror holds this file"
	case errors.Is(err, ErrNotFound):
		remedy = "; check the version and the URL"
	case !answered || status.Code != http.StatusUnauthorized && status.Code != http.StatusForbidden:
	case s.Transport == nil:
		remedy = "; check the credentials for this host, in ~/.netrc or the mirror's URL"
	default:
		remedy = "; check the login for the host that refused"
	}
	var places []string
	for _, u := range []*url.URL{s.original, s.mirror} {
		if u != nil && (!answered || status.URL != redact(u)) {
			places = append(places, redact(u))
		}
	}
	if len(places) == 0 {
		return fmt.Errorf("%s: %w%s", s.label(), err, remedy)
	}
	return fmt.Errorf("%s (%s): %w%s", s.label(), strings.Join(places, ", mirrored at "), err, remedy)
}

// send makes a request and follows the redirects that follow allows, or all if it is nil. It avoids http.Client, which
// passes credentials on to other ports and to subdomains, and quotes signed URLs in its errors.
func (s *source) send(ctx context.Context, method string, header http.Header, follow func(from, to *url.URL) bool) (*http.Response, error) {
	u, mirrored := s.start(), s.mirror != nil
	logins := map[string]Credentials{}
	for hop := 0; hop <= maxRedirects; hop++ {
		if password, _ := u.User.Password(); u.User != nil {
			logins[origin(u)] = Credentials{u.User.Username(), password}
		}
		bare := *u
		bare.User = nil
		req := (&http.Request{Method: method, URL: &bare, Header: http.Header{"Accept-Encoding": {"identity"}}}).WithContext(ctx)
		if u.Scheme == "file" {
			return serveFile(req, mirrored)
		}
		maps.Copy(req.Header, header)
		// Some registries refuse a range with no end.
		if span := header.Get("Range"); s.Transport != nil && s.Size > 0 && strings.HasSuffix(span, "-") {
			req.Header.Set("Range", fmt.Sprintf("%s%d", span, s.Size-1))
		}
		if login, ok := s.login(u, logins, mirrored); ok {
			req.SetBasicAuth(login.Username, login.Password)
		}
		resp, err := s.roundTrip(req)
		if err != nil || !isRedirect(resp) {
			return resp, err
		}
		next, err := resp.Location()
		if err == nil && follow != nil && !follow(u, next) {
			return resp, nil
		}
		discard(resp)
		if err != nil || next.Scheme != "http" && next.Scheme != "https" {
			return nil, failure.Network.Errorf("%s redirects to something that is not an http or https URL", redact(u))
		}
		if !mirrored && s.Transport == nil {
			if to := mirrorOf(s.fetcher.mirrors, next); to != nil {
				u, mirrored = to, true
				continue
			}
		}
		if err := s.checkRedirect(u, next); err != nil {
			return nil, err
		}
		u = next
	}
	return nil, failure.Network.Errorf("more than %d redirects", maxRedirects)
}

func (s *source) roundTrip(req *http.Request) (*http.Response, error) {
	resp, err := cmp.Or[http.RoundTripper](s.Transport, s.fetcher.transport).RoundTrip(req)
	if err != nil {
		return nil, failure.Network.Mark(err)
	}
	resp.Request = req
	return resp, nil
}

func (s *source) checkRedirect(from, to *url.URL) error {
	switch {
	case from.Scheme == "https" && to.Scheme == "http" && s.Digest == "":
		return failure.Network.Errorf("%s redirects to the unencrypted %s, and no digest is pinned to check the file by", redact(from), redact(to))
	case s.mirror != nil && origin(to) == origin(s.original) && origin(to) != origin(s.mirror):
		return failure.Network.Errorf("the mirror redirects back to %s; make it serve the file itself", to.Host)
	}
	return nil
}

// login picks the credentials for u: the item's, else those seen in a URL of the same origin, else netrc's.
func (s *source) login(u *url.URL, seen map[string]Credentials, mirrored bool) (Credentials, bool) {
	if s.Auth != nil && !mirrored && origin(u) == origin(s.original) {
		return *s.Auth, true
	}
	if login, ok := seen[origin(u)]; ok || s.Transport != nil {
		return login, ok
	}
	if login, ok := s.fetcher.netrc[strings.ToLower(u.Host)]; ok {
		return login, true
	}
	login, ok := s.fetcher.netrc[strings.ToLower(u.Hostname())]
	return login, ok
}

func isRedirect(resp *http.Response) bool {
	return resp.StatusCode/100 == 3 && resp.Header.Get("Location") != ""
}

// discard closes resp, after reading a short body so that its connection can be used again.
func discard(resp *http.Response) {
	if resp.ContentLength > 0 && resp.ContentLength <= 4<<10 {
		_, _ = io.Copy(io.Discard, resp.Body)
	}
	_ = resp.Body.Close()
}
