package registry

import (
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/imageref"
)

const anyRegistry = "*"

// Mirror redirects reads. The longest FROM that matches wins, "*" comes last, and of two equal ones the later wins.
type Mirror struct {
	from string
	to   place
}

// place is a repository, or a prefix of several. If scheme is "file", path is a directory; if empty, the client picks.
type place struct {
	scheme, host, path string
}

func placeOf(ref imageref.Reference) place {
	return place{host: imageref.CanonicalHost(ref.Registry), path: ref.Canonical().Repository}
}

func (p place) String() string { return path.Join(p.host, p.path) }

// ParseMirror reads "FROM=TO". FROM is a registry, a registry with a repository prefix, or "*". TO is
// [http://|https://]host[:port][/path], or file://directory with an OCI layout for each repository. What follows FROM
// in a name is appended to TO; for "*" that is the whole name, with '-' for a port's ':'.
func ParseMirror(s string) (Mirror, error) {
	from, to, _ := strings.Cut(s, "=")
	from, to = strings.TrimSpace(from), strings.TrimSpace(to)
	if strings.Contains(from, "@") || strings.Contains(to, "@") && !strings.HasPrefix(to, "file://") {
		return Mirror{}, failure.Input.Errorf("a registry mirror cannot hold a user name or password; use `docker login`")
	}
	bad := func(cause string) (Mirror, error) {
		return Mirror{}, failure.Input.Errorf("registry mirror %.300q: %s", s, cause)
	}
	if from == "" || to == "" {
		return bad("want FROM=TO, such as docker.io=mirror.example.com/hub")
	}
	m := Mirror{from: anyRegistry}
	if from != anyRegistry {
		source, ok := parsePlace(strings.TrimSuffix(from, "/*"))
		if !ok {
			return bad("FROM must be a registry, a registry and the start of a repository, or *")
		}
		m.from = hubName(source.String())
	}
	if dir, ok := strings.CutPrefix(to, "file://"); ok && dir != "" {
		if decoded, err := url.PathUnescape(dir); err == nil {
			dir = decoded
		}
		dir, err := filepath.Abs(dir)
		if err != nil {
			return bad(err.Error())
		}
		m.to = place{scheme: "file", path: dir}
		return m, nil
	}
	target, ok := parsePlace(to)
	if !ok {
		return bad("TO must be host[:port][/lower-case/path], with or without http:// or https://, or a file:// directory")
	}
	m.to = target
	return m, nil
}

func parsePlace(s string) (p place, ok bool) {
	if scheme, rest, ok := strings.Cut(s, "://"); ok {
		if scheme != "http" && scheme != "https" && scheme != "oci" {
			return p, false
		}
		p.scheme, s = strings.TrimPrefix(scheme, "oci"), rest
	}
	p.host, p.path, _ = strings.Cut(strings.TrimRight(s, "/"), "/")
	p.host = imageref.CanonicalHost(p.host)
	return p, imageref.ValidHost(p.host) && (p.path == "" || imageref.ValidRepository(p.path))
}

// hubName replaces Docker Hub's API host, by which charts often name it, so that a mirror of docker.io serves them too.
func hubName(name string) string {
	if rest, ok := strings.CutPrefix(name, dockerHubAPI); ok && (rest == "" || rest[0] == '/') {
		return imageref.DockerHub + rest
	}
	return name
}

var hostAsPath = strings.NewReplacer(":", "-", "[", "", "]", "")

// mirrorOf returns where the best matching mirror has ref's repository.
func mirrorOf(mirrors []Mirror, ref imageref.Reference) (to place, found bool) {
	name, longest := placeOf(ref).String(), 0
	for _, m := range mirrors {
		rest, ok := strings.CutPrefix(hubName(name)+"/", m.from+"/")
		length := len(m.from)
		if m.from == anyRegistry {
			rest, ok, length = hostAsPath.Replace(name), !isLoopback(ref.Registry), 0
		}
		if ok && length >= longest {
			to, found, longest = m.to, true, length
			to.path = path.Join(to.path, rest)
		}
	}
	return to, found
}
