// Package imageref reads the names of container images and of other content in registries.
package imageref

import (
	"errors"
	"strings"

	"github.com/distribution/reference"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// DockerHub is the registry of a name that gives none.
const DockerHub = "docker.io"

// Reference names content in a registry. Tag and Digest may each be empty.
type Reference struct {
	Registry, Repository, Tag string
	Digest                    store.Digest
}

// Parse reads [oci://][registry/]repository[:tag][@digest] and completes the name as containerd does, but adds no
// tag. The registry keeps its capitals, because containerd looks an image up by the exact text of its name.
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
		name, ref.Tag = name[:colon], name[colon+1:]
		if ref.Tag == "" || reference.TagRegexp.FindString(ref.Tag) != ref.Tag {
			return bad("a tag is 1 to 128 letters, digits, '_', '.' and '-', and starts with neither of the last two")
		}
	}
	named, err := reference.ParseNormalizedNamed(name)
	switch host, _, qualified := strings.Cut(name, "/"); {
	case errors.Is(err, reference.ErrNameTooLong):
		return bad("the name is longer than 255 characters")
	case qualified && strings.ContainsAny(host, ".:") && !ValidHost(host):
		return bad("want registry/repository[:tag][@digest], where the registry is host[:port]")
	case err != nil || !reference.IsNameOnly(named):
		return bad("a repository is lower-case letters and digits, with '.', '_', '-' or '/' between them")
	}
	ref.Registry, ref.Repository = reference.Domain(named), reference.Path(named)
	return ref, nil
}

// ValidHost reports whether host is a registry's host[:port].
func ValidHost(host string) bool {
	named, err := reference.WithName(host + "/x")
	return err == nil && reference.Domain(named) == host
}

// ValidRepository reports whether path can name a repository.
func ValidRepository(path string) bool {
	_, err := reference.WithName(DockerHub + "/" + path)
	return err == nil
}

// CanonicalHost returns the one spelling that all names of a registry share. Use it wherever a host names a server.
func CanonicalHost(host string) string {
	if strings.EqualFold(host, "index.docker.io") {
		return DockerHub
	}
	return strings.ToLower(host)
}

// Canonical returns r as Parse would read it if its host were in lower case: Docker.io/redis becomes
// docker.io/library/redis. Registry/app is unchanged, since only its capital tells that host from a Docker Hub user.
func (r Reference) Canonical() Reference {
	if strings.ContainsAny(r.Registry, ".:") {
		r.Registry = CanonicalHost(r.Registry)
	}
	if r.Registry == DockerHub && !strings.Contains(r.Repository, "/") {
		r.Repository = "library/" + r.Repository
	}
	return r
}

// CanonicalName is Canonical for a reference as text. Anything else is returned unchanged.
func CanonicalName(text string) string {
	if ref, err := Parse(text); err == nil {
		return ref.Canonical().String()
	}
	return text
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
