package registry

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/bundler/bundler/internal/base/failure"
)

// RoundTrip implements http.RoundTripper.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	if !sameHost(req.URL, &s.base) {
		return s.sendElsewhere(req)
	}
	scope := s.pullScope()
	if !isRead(req) || s.pushing.Load() {
		s.pushing.Store(true)
		scope += ",push"
	}
	return s.authorize(req, scope)
}

func (s *session) pullScope() string { return "repository:" + s.path + ":pull" }

func isRead(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}

// authorize sends req through oras's client, which answers challenges, and requests and caches tokens. A token covers
// scopes, and whatever the challenge names.
func (s *session) authorize(req *http.Request, scopes ...string) (*http.Response, error) {
	// session.send decides which hosts may be reached and when TLS is needed, so oras's two checks of a token service
	// are off. One resolves its name without the proxy. The other, for an https registry, knows no --plain-http.
	shown := req.Clone(auth.WithScopes(req.Context(), scopes...))
	shown.URL.Scheme = "http"
	transport := &authTransport{session: s, shown: shown.URL, actual: req.URL}
	resp, err := (&auth.Client{
		Credential: s.credential, Cache: tokenCache{s.tokens, transport}, ClientID: "bundler", BlockedRealmPrefixes: []netip.Prefix{},
		Client: &http.Client{Transport: transport, CheckRedirect: leaveRedirect},
	}).Do(shown)
	if err == nil {
		resp.Request = transport.sent
		return resp, nil
	}
	// The messages of oras and http.Client have no kind, and quote URLs that may be signed.
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, known := failure.KindOf(err); known || req.Context().Err() != nil {
		return nil, err
	}
	return nil, failure.Network.Errorf("%s answered with a malformed challenge, token or redirect", s.host)
}

func leaveRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// tokenCache makes requests that were refused together share one new token. oras shares only a token that is still on
// its way, and fails all that wait for it if the request that asked for it is cancelled.
type tokenCache struct {
	auth.Cache
	*authTransport
}

func (c tokenCache) Set(ctx context.Context, host string, scheme auth.Scheme, scopes string, get func(context.Context) (string, error)) (string, error) {
	if scheme == auth.SchemeBasic {
		// oras refuses a login with an empty name or password, which some registries use for API keys.
		get = func(context.Context) (string, error) {
			login := c.saved.Load()
			return base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password)), nil
		}
	}
	c.renewing.Lock()
	defer c.renewing.Unlock()
	if token, err := c.GetToken(ctx, host, scheme, scopes); err == nil && token != tokenOf(c.sent) {
		return token, nil
	}
	return c.Cache.Set(ctx, host, scheme, scopes, get)
}

func tokenOf(req *http.Request) string {
	_, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	return token
}

// authTransport sends what oras asks for on behalf of one request: that request itself, and any for a token.
type authTransport struct {
	*session
	shown, actual *url.URL
	sent          *http.Request
}

func (t *authTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.String() != t.shown.String() {
		resp, err := t.requestToken(req)
		if err != nil {
			return nil, fmt.Errorf("getting a token for %s: %w", t.host, err)
		}
		return resp, nil
	}
	out := req.Clone(req.Context())
	out.URL = t.actual
	resp, err := t.send(out)
	if err != nil {
		return nil, err
	}
	t.sent, resp.Request = resp.Request, req
	if resp.StatusCode == http.StatusUnauthorized {
		resp.Header.Set("WWW-Authenticate", t.chooseChallenge(req.Context(), resp.Header.Values("WWW-Authenticate")))
	}
	return resp, nil
}

func (s *session) requestToken(req *http.Request) (*http.Response, error) {
	resp, err := s.check(follow(req, func(hop *http.Request) (*http.Response, error) {
		if hop.Method == http.MethodPost && !sameHost(hop.URL, req.URL) {
			return nil, failure.Network.Errorf("%s redirects the login to %s", req.URL.Host, hop.URL.Host)
		}
		return s.send(hop)
	}))
	if errors.Is(err, ErrNotFound) {
		// The cause is not wrapped, or callers would take a missing token service for missing content.
		return nil, failure.Network.Errorf("%s", err.Error())
	}
	return resp, err
}

// chooseChallenge returns the one challenge to answer, or "" for none. oras reads only the first that a server offers.
func (s *session) chooseChallenge(ctx context.Context, offered []string) string {
	bearer, basic := parseChallenges(offered)
	if s.via != "" {
		bearer = s.completeChallenge(bearer)
	}
	switch login, _ := s.credential(ctx, s.host); {
	case login.AccessToken != "":
		return "Bearer" // No token service is needed, so the realm does not matter.
	case bearer != nil:
		return fmt.Sprintf("Bearer realm=%q,service=%q,scope=%q", bearer["realm"], bearer["service"], bearer["scope"])
	case basic && (login.Username != "" || login.Password != ""):
		return "Basic"
	}
	return ""
}

// challengePart matches a scheme, or a parameter with its quoted or bare value.
var challengePart = regexp.MustCompile(`([\w-]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)

func parseChallenges(headers []string) (bearer map[string]string, basic bool) {
	scheme := ""
	for _, part := range challengePart.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		switch name := strings.ToLower(part[1]); {
		case part[2] == "":
			scheme = name
			basic = basic || scheme == "basic"
		case scheme == "bearer":
			if bearer == nil {
				bearer = map[string]string{}
			}
			bearer[name] = strings.ReplaceAll(part[3], `\`, "") + part[4]
		}
	}
	return bearer, basic
}
