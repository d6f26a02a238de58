package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/fetch"
)

// otherCause matches a refusal that has nothing to do with the repository, by the registry's words that an error quotes.
var otherCause = regexp.MustCompile(`(?i)\(".*\b(too ?many ?requests|rate.?limit(ed)?|quota|expired|invalid.(token|credentials?|user\w*)|incorrect)\b.*"\)`)

// IsRefusal reports whether err is the answer 401 or 403, from a registry or from its token service.
func IsRefusal(err error) bool {
	status := statusOf(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// Withheld reports whether the registry refuses this one repository. Docker Hub and others answer 401 or 403 for a
// repository that does not exist, just as for a private one. Withheld is false if the refusal may have another cause:
// a login that is wrong or that the whole registry needs, a rate limit, or a proxy.
func (r *Repository) Withheld(ctx context.Context) bool {
	if r.session == nil {
		return false
	}
	selector := cmp.Or(string(r.ref.Digest), r.ref.Tag, oci.DefaultTag)
	_, err := r.manifest(ctx, selector)
	if !IsRefusal(err) {
		return false
	}
	refusal, _ := errors.AsType[*fetch.StatusError](err)
	// A repository may itself be called ratelimit.
	said := strings.ReplaceAll(err.Error(), r.ref.Repository, "")
	if refusal.RetryAfter > 0 || otherCause.MatchString(said) {
		return false
	}
	refuser, manifest := r.session.lastHop(ctx, r.session.url("manifests", selector))
	return refuser.path != "" && refuser.saved.Load().err == nil && refuser.admits(ctx, manifest, refusal)
}

// lastHop follows the redirects from address, and returns where they end, with the session that has that host's login.
func (s *session) lastHop(ctx context.Context, address string) (*session, string) {
	last := s
	probe(ctx, address, func(req *http.Request) (*http.Response, error) {
		last, address = s, req.URL.String()
		if !sameHost(req.URL, &s.base) {
			last = s.target(req.URL)
		}
		return s.RoundTrip(req)
	})
	return last, address
}

// admits reports whether the registry itself answers this client, and accepts its login if it has one.
func (s *session) admits(ctx context.Context, manifest string, refusal *fetch.StatusError) bool {
	rootURL := (&url.URL{Scheme: s.base.Scheme, Host: s.base.Host, Path: "/v2/"}).String()
	root, first := probe(ctx, rootURL, s.send), probe(ctx, manifest, s.send)
	if root.isBlocked() || first.code == 0 || first.isPage && first.code == http.StatusForbidden {
		return false
	}
	// If the manifest was refused, any token service has accepted the login.
	atManifest := strings.Contains(refusal.URL, "/manifests/")
	login := s.saved.Load().Credential
	anonymous := login == auth.EmptyCredential
	switch bearer, basic := parseChallenges(first.challenges); {
	case bearer != nil && login.AccessToken == "":
		return atManifest || s.getsToken(ctx, bearer, login)
	case bearer == nil && !basic:
		return true
	case root.code == http.StatusUnauthorized:
		return !anonymous && probe(ctx, rootURL, s.RoundTrip).code == http.StatusOK
	default:
		return anonymous || refusal.Code == http.StatusForbidden
	}
}

// getsToken asks for a token for no repository, as `docker login` does. Some services give none without a login.
func (s *session) getsToken(ctx context.Context, challenge map[string]string, login auth.Credential) bool {
	realm, err := url.Parse(challenge["realm"])
	if err != nil || login.RefreshToken != "" {
		return false
	}
	query := realm.Query()
	query.Set("service", challenge["service"])
	realm.RawQuery = query.Encode()
	anonymous := login == auth.EmptyCredential
	reply := probe(ctx, realm.String(), func(req *http.Request) (*http.Response, error) {
		if !anonymous && req.URL.Scheme == realm.Scheme && sameHost(req.URL, realm) {
			req.SetBasicAuth(login.Username, login.Password)
		}
		return s.send(req)
	})
	return reply.code == http.StatusOK || anonymous && reply.code/100 == 4 && reply.code != http.StatusTooManyRequests && !reply.isPage
}

// probeReply is what tells a registry's answer from that of a proxy. Its code is 0 if there was no answer.
type probeReply struct {
	code           int
	challenges     []string
	isJSON, isPage bool
}

func (p probeReply) isBlocked() bool {
	return p.code == 0 || p.code == http.StatusTooManyRequests || p.code == http.StatusForbidden && !p.isJSON
}

func probe(ctx context.Context, address string, send func(*http.Request) (*http.Response, error)) probeReply {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return probeReply{}
	}
	req.Header.Set("Accept", acceptManifests)
	resp, err := follow(req, send)
	if err != nil {
		return probeReply{}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReplySize))
	return probeReply{
		code: resp.StatusCode, challenges: resp.Header.Values("WWW-Authenticate"), isJSON: json.Valid(body),
		isPage: strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") && len(body) > 0,
	}
}
