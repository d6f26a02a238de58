package registry

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
)

const (
	maxRedirects = 10
	dockerHubAPI = "registry-1.docker.io"
)

type sessionKey struct {
	place
	login fetch.Credentials
	// avoid is the registry that this mirror replaces. The mirror may not redirect to it.
	avoid string
	// via is the registry that redirected to this host. It is empty for a registry that the user named.
	via string
}

// session is the transport for one repository. It answers the registry's challenges, and gives the registry's
// credentials to no host but the registry and its token service.
type session struct {
	sessionKey
	client *Client
	base   url.URL
	// tryTLS is set for a loopback registry until it turns out not to speak TLS.
	tryTLS atomic.Bool

	tokens   auth.Cache
	renewing sync.Mutex
	// pushing is set by the first write. Every later token allows pushing, so reads and writes can share one.
	pushing atomic.Bool
	lookup  sync.Once
	saved   atomic.Pointer[savedLogin]
}

func newSession(c *Client, key sessionKey) *session {
	s := &session{sessionKey: key, client: c, tokens: auth.NewSingleContextCache()}
	s.base = url.URL{Scheme: key.scheme, Host: apiHost(key.host), Path: "/v2/" + key.path}
	s.saved.Store(&savedLogin{})
	switch {
	case key.scheme != "":
	case c.plainHTTP(key.host):
		s.base.Scheme = "http"
	case isLoopback(key.host):
		s.base.Scheme = "http"
		s.tryTLS.Store(true)
	default:
		s.base.Scheme = "https"
	}
	return s
}

func (s *session) url(parts ...string) string { return s.base.JoinPath(parts...).String() }

func apiHost(registry string) string {
	if registry == imageref.DockerHub {
		return dockerHubAPI
	}
	return registry
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(hostname(host))
	return hostname(host) == "localhost" || err == nil && address.IsLoopback()
}

// sameHost ignores the scheme, and a port that is the scheme's default.
func sameHost(a, b *url.URL) bool { return bareHost(a) == bareHost(b) }

// bareHost returns u's host in lower case, without the port if that is the scheme's default.
func bareHost(u *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
}

// send sends req without adding credentials, if its host and scheme are allowed. It uses TLS for the registry's own
// host unless that is known to speak plain HTTP.
func (s *session) send(req *http.Request) (*http.Response, error) {
	if !sameHost(req.URL, &s.base) {
		return s.sendToOtherHost(req)
	}
	transport, tryTLS := s.client.fetcher.Transport(), s.tryTLS.Load()
	if req.URL.Scheme == "https" || s.base.Scheme == "http" && !tryTLS {
		return transport.RoundTrip(req)
	}
	// A registry behind a TLS proxy often gives http:// URLs for itself, and those are upgraded here too.
	secure := req.Clone(req.Context())
	secure.URL.Scheme, secure.URL.Host = "https", s.base.Host
	resp, err := transport.RoundTrip(secure)
	if _, plain := errors.AsType[tls.RecordHeaderError](err); !plain || !tryTLS {
		return resp, err
	}
	s.tryTLS.Store(false)
	if req, err = rewind(req); err != nil {
		return nil, err
	}
	return transport.RoundTrip(req)
}

func rewind(req *http.Request) (again *http.Request, err error) {
	again = req.Clone(req.Context())
	if req.GetBody != nil {
		again.Body, err = req.GetBody()
	}
	return again, err
}

// follow sends req and follows its redirects. It replaces http.Client.Do, which passes credentials on to other ports
// and to subdomains, and quotes signed URLs in its errors.
func follow(req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	first := req.URL
	for range maxRedirects {
		resp, err := send(req)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode/100 != 3 || resp.Header.Get("Location") == "" {
			return resp, nil
		}
		next, err := resp.Location()
		discard(resp)
		if err != nil {
			return nil, failure.Network.Errorf("%s redirects to a malformed URL", req.URL.Host)
		}
		if req, err = rewind(req); err != nil {
			return nil, err
		}
		req.URL, req.Host = next, ""
		if !sameHost(next, first) || first.Scheme == "https" && next.Scheme != "https" {
			req.Header.Del("Authorization")
		}
	}
	return nil, failure.Network.Errorf("%s: more than %d redirects", first.Host, maxRedirects)
}

// do sends req once, and returns the response only if it is a success.
func (s *session) do(req *http.Request) (*http.Response, error) {
	resp, err := follow(req, s.RoundTrip)
	if err == nil && !sameHost(resp.Request.URL, &s.base) {
		return s.checkElsewhere(resp)
	}
	return s.check(resp, err)
}

func (s *session) check(resp *http.Response, err error) (*http.Response, error) {
	if err != nil {
		return nil, err
	}
	if err := fetch.CheckResponse(resp); err != nil {
		defer discard(resp)
		return nil, s.explain(err, resp)
	}
	return resp, nil
}

// discard closes resp, after reading a short body so that its connection can be used again.
func discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	_ = resp.Body.Close()
}
