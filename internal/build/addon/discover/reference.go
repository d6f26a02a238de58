package discover

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/spec/imageref"
)

var (
	hostName = regexp.MustCompile(`^(?:(?:[\w-]+\.)+[A-Za-z]{2,}|(?:\d+\.){3}\d+|localhost|[\w-]+:\d+)(?::\d+)?$`)
	fileName = regexp.MustCompile(`\.(?:qcow2|iso|img|raw|vmdk|vhdx?|ova|gz|xz|tgz|tar|png|jpe?g|svg|gif|ico|webp|ya?ml|json|git|go|sock)$`)
	// foreignName matches labels, taints, extended resources and source repositories, all of which read as host/path:word.
	foreignName = regexp.MustCompile(`^(?:(?:[\w.-]+\.)?(?:kubernetes\.io|x-k8s\.io)|github\.com|gitlab\.com)/|^[^/]+/gpu$`)
	diskKey     = regexp.MustCompile(`^(?:os|disk|vm|machine|boot|iso|background)image`)
	bareName    = regexp.MustCompile(`^[a-z]{3,}$`)

	settings   = []string{"true", "false", "yes", "off", "none", "null", "auto", "default", "enabled", "disabled", "always", "never", "latest"}
	movingTags = []string{oci.DefaultTag, "stable", "main", "master", "edge", "nightly", "alpine"}
)

func isHost(name string) bool { return hostName.MatchString(name) }

func isQualified(text string) bool {
	host, _, ok := strings.Cut(text, "/")
	return ok && isHost(host)
}

func isPinned(ref imageref.Reference) bool { return ref.Tag != "" || ref.Digest != "" }

func withDefaultTag(ref imageref.Reference) imageref.Reference {
	if !isPinned(ref) {
		ref.Tag = oci.DefaultTag
	}
	return ref
}

// parse refuses URLs, file names and host:port, which the grammar of references alone would let through.
func parse(text string) (imageref.Reference, bool) {
	if len(text) > maxReference || strings.Contains(text, "://") {
		return imageref.Reference{}, false
	}
	ref, err := imageref.Parse(text)
	address := !strings.Contains(text, "/") && isHost(strings.TrimPrefix(ref.Repository, "library/"))
	// The kubelet takes MyOrg in MyOrg/app for a host, but a value like that is hardly ever an image.
	dotless := !strings.ContainsAny(ref.Registry, ".:") && ref.Registry != "localhost"
	return ref, err == nil && !address && !dotless && !fileName.MatchString(ref.Repository)
}

// parseKeyed parses the value of a key that is named like an image, and reports whether it probably is one.
func parseKeyed(key, text string, container bool, s scope) (imageref.Reference, bool) {
	ref, ok := parse(text)
	folded := fold(key)
	switch {
	case !ok:
		return ref, false
	case s.machines || diskKey.MatchString(folded):
		return ref, isQualified(text) && isPinned(ref)
	case isPinned(ref):
		return ref, true
	case s.values || strings.HasSuffix(folded, "baseimage") || isImageList(key):
		// Without a tag these are prefixes, or their consumer adds a tag of its own.
		return ref, false
	case container || isQualified(text):
		return ref, true
	case !strings.HasSuffix(folded, "image") && !strings.HasPrefix(folded, "relatedimage"):
		return ref, false
	default:
		option := strings.HasPrefix(key, "-") || key == strings.ToUpper(key)
		return ref, strings.Count(text, "/") == 1 || option && bareName.MatchString(text) && !slices.Contains(settings, text)
	}
}

// parseUnkeyed accepts text under any other key only if it has a digest or a version-like tag, and a registry. Below a
// key that mentions images, a user of Docker Hub will do for the registry.
func parseUnkeyed(text string, s scope) (imageref.Reference, bool) {
	if !strings.Contains(text, ":") || !isQualified(text) && (!s.named || s.machines) {
		return imageref.Reference{}, false
	}
	ref, ok := parse(text)
	versioned := ref.Digest != "" || strings.ContainsAny(ref.Tag, "0123456789") || slices.Contains(movingTags, ref.Tag)
	return ref, ok && versioned && !foreignName.MatchString(ref.Canonical().Name())
}
