// Package imageref reads the names of container images and of other content in registries.
package imageref

import (
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// DockerHub is the registry of a name that gives none.
	DockerHub      = "docker.io"
	dockerHubLogin = "index.docker.io"

	maxNameLength = 255
	pathComponent = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
	hostLabel     = `[a-z0-9](?:[a-z0-9-]*[a-z0-9])?`
)

var (
	hostPattern       = regexp.MustCompile(`^(?:` + hostLabel + `(?:\.` + hostLabel + `)*|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?$`)
	repositoryPattern = regexp.MustCompile(`^` + pathComponent + `(?:/` + pathComponent + `)*$`)
	tagPattern        = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

// Reference names content in a registry. Tag and Digest may each be empty.
type Reference struct {
	Registry, Repository, Tag string
	Digest                    store.Digest
}

// Parse reads [oci://][registry/]repository[:tag][@digest] and completes the
// name as containerd does. It does not add a tag.
func Parse(s string) (Reference, error) {
	var ref Reference
	name := strings.TrimPrefix(strings.TrimSpace(s), "oci://")
	if at := strings.LastIndex(name, "@"); at >= 0 && (strings.Contains(name[at:], "/") || strings.Count(name, "@") > 1 || strings.Contains(name, "://")) {
		return ref, failure.Input.Errorf("a registry reference cannot hold a user name or password; use `docker login`")
	}
	bad := func(cause string) (Reference, error) {
		return Reference{}, failure.Input.Errorf("%.300q is not a registry reference: %s", s, cause)
	}
	if scheme, _, ok := strings.Cut(name, "://"); ok {
		return bad("leave out " + scheme + "://")
	}
	name, digest, pinned := strings.Cut(name, "@")
	if pinned {
		var err error
		if ref.Digest, err = store.ParseDigest(digest); err != nil {
			// Not quoted: what precedes the @ may be a password.
			return ref, failure.Input.Errorf("what follows the @ of a registry reference must be a digest: %w", err)
		}
	}
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		if name, ref.Tag = name[:colon], name[colon+1:]; !tagPattern.MatchString(ref.Tag) {
			return bad("a tag is 1 to 128 letters, digits, '_', '.' and '-', and starts with neither of the last two")
		}
	}
	ref.Registry, ref.Repository = DockerHub, name
	if host, rest, ok := strings.Cut(name, "/"); ok && (strings.ContainsAny(host, ".:") || host == "localhost") {
		ref.Registry, ref.Repository = CanonicalHost(host), rest
	}
	if ref.Registry == DockerHub && !strings.Contains(ref.Repository, "/") {
		ref.Repository = "library/" + ref.Repository
	}
	switch {
	case len(ref.Name()) > maxNameLength:
		return bad("the name is longer than 255 characters")
	case !hostPattern.MatchString(ref.Registry):
		return bad("want registry/repository[:tag][@digest], where the registry is host[:port]")
	case !repositoryPattern.MatchString(ref.Repository):
		return bad("a repository is lower-case letters and digits, with '.', '_', '-' or '/' between them")
	}
	return ref, nil
}

// ValidHost reports whether host is a registry's host[:port].
func ValidHost(host string) bool { return hostPattern.MatchString(host) }

// ValidRepository reports whether path can name a repository.
func ValidRepository(path string) bool { return repositoryPattern.MatchString(path) }

// CanonicalHost returns the one spelling that all names of a registry share.
func CanonicalHost(host string) string {
	if host = strings.ToLower(host); host == dockerHubLogin {
		return DockerHub
	}
	return host
}

// Name is the reference without its tag and digest.
func (r Reference) Name() string { return r.Registry + "/" + r.Repository }

func (r Reference) String() string {
	s := r.Name()
	if r.Tag != "" {
		s += ":" + r.Tag
	}
	if r.Digest != "" {
		s += "@" + string(r.Digest)
	}
	return s
}
