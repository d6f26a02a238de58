package fetch

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// Mirror sends the requests for URLs under From to To instead. From is a URL prefix that ends at a path boundary, or
// "*", which maps https://host/path to To/host/path. To is an http, https or file URL, and may hold user:password@. The
// longest From wins, "*" comes last, and of two that are equal the later wins.
type Mirror struct {
	From, To string
}

// ParseMirror reads "FROM=TO".
func ParseMirror(s string) (Mirror, error) {
	from, to, ok := strings.Cut(s, "=")
	if !ok {
		return Mirror{}, failure.Input.Errorf("a mirror is written FROM=TO, as in https://github.com=https://mirror.example/github or *=file:///srv/mirror")
	}
	m := Mirror{From: strings.TrimSpace(from), To: strings.TrimSpace(to)}
	if _, err := m.compile(); err != nil {
		return Mirror{}, err
	}
	return m, nil
}

type mirror struct {
	from   *url.URL // nil for "*"
	prefix []string // from's path segments, decoded
	to     *url.URL
}

// compile never quotes a value that it refuses: in a malformed URL, any part may be a password.
func (m Mirror) compile() (c mirror, err error) {
	if m.From != "*" {
		if c.from, err = parsePrefix(m.From); err == nil && c.from.Scheme == "file" {
			err = errors.New("cannot be a file:// URL")
		}
		if err != nil {
			return c, failure.Input.Errorf("a mirror's FROM %w; write * or a prefix such as https://github.com/rancher", err)
		}
		for _, segment := range segments(c.from) {
			c.prefix = append(c.prefix, unescape(segment))
		}
	}
	if c.to, err = parsePrefix(m.To); err != nil {
		from := "*"
		if c.from != nil {
			from = redact(c.from)
		}
		return c, failure.Input.Errorf("the mirror for %s: TO %w; write it like https://user:password@mirror.example/path or file:///srv/mirror", from, err)
	}
	if c.to.Scheme == "file" {
		// Clean the path, so that any ".." found in it later must come from a mirrored URL and not from the user.
		c.to = c.to.JoinPath()
	}
	return c, nil
}

func parsePrefix(s string) (*url.URL, error) {
	u, err := parseURL(s)
	switch {
	case err != nil:
		return nil, err
	case strings.ContainsAny(s, "?#"):
		return nil, errors.New("cannot hold ? or # (in a password, write %3F and %23)")
	case u.Scheme != "file" && strings.Contains(u.EscapedPath(), "@"):
		return nil, errors.New("has an @ after a / (in a password, write / as %2F; in a path, write @ as %40)")
	}
	return u, nil
}

// parseURL returns errors that complete a sentence about s. They never quote s, which may hold a password.
func parseURL(s string) (*url.URL, error) {
	u, err := url.Parse(s)
	switch {
	case err != nil:
		return nil, errors.New("is not a valid URL (special characters in a password must be percent-encoded)")
	case u.Scheme == "file":
		if u.Host != "" && u.Host != "localhost" || !path.IsAbs(u.Path) {
			return nil, errors.New("must give an absolute path, after three slashes")
		}
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("must start with https://, http:// or file://")
	case u.Hostname() == "":
		return nil, errors.New("has no host")
	}
	return u, nil
}

func compileMirrors(mirrors []Mirror) ([]mirror, error) {
	var all []mirror
	for _, m := range slices.Backward(mirrors) {
		c, err := m.compile()
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	rank := func(m mirror) int {
		if m.from == nil {
			return -1
		}
		return len(m.prefix)
	}
	slices.SortStableFunc(all, func(a, b mirror) int { return rank(b) - rank(a) })
	return all, nil
}

// mirrorOf returns u's URL on the best mirror, with the mirror's credentials, or nil if no mirror matches.
func mirrorOf(mirrors []mirror, u *url.URL) *url.URL {
	if u.Scheme == "file" {
		return nil
	}
	all := segments(u)
	for _, m := range mirrors {
		var rest []string
		switch n := len(m.prefix); {
		case m.from == nil:
			rest = append([]string{url.PathEscape(strings.ToLower(u.Host))}, all...)
		case origin(m.from) == origin(u) && n <= len(all) &&
			slices.EqualFunc(m.prefix, all[:n], func(want, got string) bool { return want == unescape(got) }):
			rest = all[n:]
		default:
			continue
		}
		to := *m.to
		to.RawPath = strings.Join(append([]string{strings.TrimRight(to.EscapedPath(), "/")}, rest...), "/")
		if strings.HasSuffix(u.Path, "/") {
			to.RawPath += "/"
		}
		to.Path, to.RawQuery = unescape(to.RawPath), u.RawQuery
		return &to
	}
	return nil
}

// segments splits u's path, still escaped, and resolves "." and "..".
func segments(u *url.URL) (all []string) {
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		switch unescape(segment) {
		case "", ".":
		case "..":
			all = all[:max(len(all)-1, 0)]
		default:
			all = append(all, segment)
		}
	}
	return all
}

// unescape is for text from url.URL.EscapedPath, which is always valid.
func unescape(s string) string {
	plain, _ := url.PathUnescape(s)
	return plain
}

// origin returns u's scheme, host and port in a form that can be compared.
func origin(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}
