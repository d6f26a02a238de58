package registry

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/fetch"
)

const maxReplySize = 1 << 20

// RoundTrip implements http.RoundTripper. oras's client answers challenges, and requests and caches tokens.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	if !sameHost(req.URL, &s.base) {
		return s.send(req)
	}
	scope := "repository:" + s.path + ":pull"
	if req.Method != http.MethodGet && req.Method != http.MethodHead || s.pushing.Load() {
		s.pushing.Store(true)
		scope += ",push"
	}
	// session.send decides which hosts may be reached and when TLS is needed, so oras's two checks of a token service
	// are off. One resolves its name without the proxy. The other, for an https registry, knows no --plain-http.
	shown := req.Clone(auth.WithScopes(req.Context(), scope))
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
	login, _ := s.credential(ctx, s.host)
	switch bearer, basic := parseChallenges(offered); {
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

// resource is a repository, as Docker's keychain wants it.
type resource place

func (r resource) String() string { return r.RegistryStr() + "/" + r.path }

func (r resource) RegistryStr() string {
	if apiHost(r.host) == dockerHubAPI {
		return "index.docker.io" // the name under which `docker login` saves it
	}
	return r.host
}

type savedLogin struct {
	auth.Credential
	err error
}

// credential never fails, because public content needs no login. A failed lookup is reported only after a refusal.
func (s *session) credential(ctx context.Context, _ string) (auth.Credential, error) {
	s.lookup.Do(func() {
		login, err := s.findLogin(ctx)
		s.saved.Store(&savedLogin{login, err})
	})
	return s.saved.Load().Credential, nil
}

func (s *session) findLogin(ctx context.Context) (auth.Credential, error) {
	if s.login != (fetch.Credentials{}) {
		return auth.Credential{Username: s.login.Username, Password: s.login.Password}, nil
	}
	found, err := authn.Resolve(ctx, authn.DefaultKeychain, resource(s.place))
	if err != nil {
		return auth.EmptyCredential, err
	}
	c, err := authn.Authorization(ctx, found)
	if err != nil {
		return auth.EmptyCredential, err
	}
	return auth.Credential{Username: c.Username, Password: c.Password, RefreshToken: c.IdentityToken, AccessToken: c.RegistryToken}, nil
}

// explain adds the registry's own message, and a remedy, to the error for resp.
func (s *session) explain(err error, resp *http.Response) error {
	login := s.saved.Load()
	var reply struct {
		Errors []struct{ Code, Message string }
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxReplySize)).Decode(&reply) == nil && len(reply.Errors) > 0 {
		// Some servers quote the request in their error, credentials included.
		text := reply.Errors[0].Code + ": " + reply.Errors[0].Message
		for _, secret := range []string{tokenOf(resp.Request), login.Password, login.RefreshToken} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "***")
			}
		}
		err = fmt.Errorf("%w (%.300q)", err, text)
	}
	switch {
	case resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden:
		return err
	case login.err != nil:
		return fmt.Errorf("%w; Docker's credentials could not be read: %s", err, login.err.Error())
	case login.Credential == auth.EmptyCredential:
		return fmt.Errorf("%w; check the name, or log in with `docker login %s`", err, s.host)
	}
	return fmt.Errorf("%w; check the name, and that the credentials for %s are valid and allow this", err, s.host)
}
