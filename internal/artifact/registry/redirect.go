package registry

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
)

// apiPath matches a path of the registry API, and captures the repository. Paths at a storage service do not match.
var apiPath = regexp.MustCompile(`/v2/(.+)/(?:(?:manifests|blobs|referrers|blobs/uploads)/[^/]*|tags/list)$`)

// sendElsewhere sends a request to a host that the registry has referred to. That may be a second registry, which asks
// for a token of its own.
func (s *session) sendElsewhere(req *http.Request) (*http.Response, error) {
	// A write gets no login. Otherwise one registry could make us change another, with the user's rights there.
	if !isRead(req) {
		return s.sendToOtherHost(req)
	}
	if err := s.checkOtherHost(req.URL); err != nil {
		return nil, err
	}
	return s.target(req.URL).authorize(req)
}

// checkElsewhere is check for an answer from another host, whose own login decides the remedy for a refusal.
func (s *session) checkElsewhere(resp *http.Response) (*http.Response, error) {
	target := s.target(resp.Request.URL)
	if isRead(resp.Request) || resp.StatusCode != http.StatusUnauthorized || target.path == "" {
		return target.check(resp, nil)
	}
	defer discard(resp)
	return nil, fmt.Errorf("%s redirects to %s: %w; a push logs in only to the registry that you name, so push to %s directly",
		s.host, target.host, fetch.CheckResponse(resp), target.place)
}

// target returns the session for a URL on another host. It shares neither login nor tokens with s. Its path is empty if
// u is outside the registry API, so that a signed URL is not sent the token of a repository on the same host.
func (s *session) target(u *url.URL) *session {
	key := sessionKey{place: place{scheme: u.Scheme, host: bareHost(u)}, avoid: s.avoid, via: s.host}
	if match := apiPath.FindStringSubmatch(u.Path); match != nil {
		key.path = match[1]
	}
	return s.client.session(key)
}

// completeChallenge adds the repository's scope to a Bearer challenge from a redirect's target, if it names none. It
// returns nil for that of a storage service, which answers an expired URL with a realm that issues no registry tokens.
func (s *session) completeChallenge(bearer map[string]string) map[string]string {
	switch {
	case bearer["realm"] == "", s.path == "" && bearer["scope"] == "" && bearer["service"] == "":
		return nil
	case s.path != "" && bearer["scope"] == "":
		bearer["scope"] = s.pullScope()
	}
	return bearer
}

// sendToOtherHost drops any challenge from the response, so that nothing answers it with this registry's login.
func (s *session) sendToOtherHost(req *http.Request) (*http.Response, error) {
	if err := s.checkOtherHost(req.URL); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	resp, err := s.client.fetcher.Transport().RoundTrip(req)
	if err == nil {
		resp.Header.Del("WWW-Authenticate")
	}
	return resp, err
}

// checkOtherHost refuses a redirect, upload location or token service that we must not follow.
func (s *session) checkOtherHost(u *url.URL) error {
	switch {
	case u.Scheme != "http" && u.Scheme != "https":
		return failure.Network.Errorf("%s refers to something that is not an http or https URL", s.host)
	case s.avoid != "" && sameHost(u, &url.URL{Scheme: "https", Host: s.avoid}):
		return failure.Network.Errorf("the mirror %s refers back to %s; make it serve the content itself", s.host, u.Host)
	case u.Scheme == "https", s.client.plainHTTP(u.Host):
		return nil
	case s.base.Scheme == "http" && hostname(u.Host) == hostname(s.host), isLoopback(u.Host) && isLoopback(s.host):
		return nil
	}
	return failure.Network.Errorf("%s refers to %s without TLS; if that is intended, allow plain HTTP for that host", s.host, u.Host)
}
