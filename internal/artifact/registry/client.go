// Package registry reads from and pushes to OCI registries, over the
// connections of a fetch.Fetcher.
package registry

import (
	"slices"
	"strings"
	"sync"

	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
)

// ErrNotFound matches a registry's answer that it has no such manifest, blob or
// repository. It never matches a refusal, or a failure to get an answer.
var ErrNotFound = fetch.ErrNotFound

// Options configures a Client. The zero value is ready for use.
type Options struct {
	Mirrors []Mirror
	// PlainHTTP lists hosts that are reached without TLS. One with no port stands for all its ports.
	PlainHTTP []string
	// Progress and Uploads, if set, are told of large blobs that are streamed and pushed.
	Progress, Uploads fetch.Progress
}

// Client talks to registries, with Docker's credentials. It is safe for concurrent use.
type Client struct {
	fetcher *fetch.Fetcher
	options Options

	mu       sync.Mutex
	sessions map[sessionKey]*session

	// tagging orders our own updates of the tags that list signatures.
	tagging sync.Mutex
}

// New returns a Client whose every request goes through f.
func New(f *fetch.Fetcher, o Options) *Client {
	return &Client{fetcher: f, options: o, sessions: map[sessionKey]*session{}}
}

// Repository returns ref's repository for reading, through a mirror if one
// matches. login may be nil; otherwise it replaces Docker's credentials for
// ref's own registry, and never goes to a mirror.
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

// Direct returns ref's own repository, whatever the mirrors say. It is the one
// to sign in, and to read back what was pushed.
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
