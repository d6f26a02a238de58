// Package registry reads from and pushes to OCI registries, over the connections of a fetch.Fetcher.
package registry

import (
	"slices"
	"strings"
	"sync"

	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
)

// ErrNotFound matches a registry's answer that it has no such manifest, blob or repository. It never matches a refusal,
// or a failure to get an answer.
var ErrNotFound = fetch.ErrNotFound

// Options configures a Client. The zero value is ready for use.
type Options struct {
	Mirrors []Mirror
	// PlainHTTP lists hosts that are reached without TLS. A host with no port matches every port.
	PlainHTTP []string
	// Progress and Uploads, if set, follow the download and the upload of large blobs.
	Progress, Uploads fetch.Progress
}

// Client talks to registries, with Docker's credentials. It is safe for concurrent use.
type Client struct {
	fetcher *fetch.Fetcher
	options Options
	// redirectLogin may be nil. See WithRedirectLogins.
	redirectLogin func(host string) *fetch.Credentials

	mu       sync.Mutex
	sessions map[sessionKey]*session

	// tagging serializes this client's updates of the tags that list signatures.
	tagging sync.Mutex
}

// New returns a Client whose every request goes through f.
func New(f *fetch.Fetcher, o Options) *Client {
	return &Client{fetcher: f, options: o, sessions: map[sessionKey]*session{}}
}

// WithRedirectLogins returns a Client like c, with tokens of its own. For a registry that another redirects to, it
// prefers the result of login to Docker's credentials, unless that is nil.
func (c *Client) WithRedirectLogins(login func(host string) *fetch.Credentials) *Client {
	derived := New(c.fetcher, c.options)
	derived.redirectLogin = login
	return derived
}

// Repository returns ref's repository for reading, through a mirror if one matches. If login is not nil, it replaces
// Docker's credentials for ref's own registry. It is never sent to a mirror.
func (c *Client) Repository(ref imageref.Reference, login *fetch.Credentials) *Repository {
	to, mirrored := mirrorOf(c.options.Mirrors, ref)
	if !mirrored {
		return c.direct(ref, login)
	}
	if to.scheme == "file" {
		return &Repository{client: c, ref: ref, mirror: &to}
	}
	key := sessionKey{place: to}
	if origin := apiHost(placeOf(ref).host); hostname(apiHost(to.host)) != hostname(origin) {
		key.avoid = origin
	}
	return &Repository{client: c, ref: ref, mirror: &to, session: c.session(key)}
}

// Direct returns ref's own repository, ignoring mirrors. Use it to add signatures and to read back what was pushed.
func (c *Client) Direct(ref imageref.Reference) *Repository { return c.direct(ref, nil) }

func (c *Client) direct(ref imageref.Reference, login *fetch.Credentials) *Repository {
	key := sessionKey{place: placeOf(ref)}
	if login != nil {
		key.login = *login
	}
	return &Repository{client: c, ref: ref, session: c.session(key)}
}

func (c *Client) session(key sessionKey) *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions[key] == nil {
		c.sessions[key] = newSession(c, key)
	}
	return c.sessions[key]
}

func (c *Client) plainHTTP(host string) bool {
	return slices.ContainsFunc(c.options.PlainHTTP, func(asked string) bool {
		asked = strings.TrimSuffix(strings.TrimPrefix(asked, "http://"), "/")
		return strings.EqualFold(asked, host) || strings.EqualFold(strings.Trim(asked, "[]"), hostname(host))
	})
}
