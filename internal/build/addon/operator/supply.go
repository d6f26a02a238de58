package operator

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/imageref"
)

// Supply is what a profile does about images that cannot be derived.
type Supply struct {
	// Included is images.include, and Listed the entries of images.lists, all fully qualified.
	Included, Listed []string
	// Excludes reports whether images.exclude matches a reference or a pattern.
	Excludes func(ref string) bool
	// Mirrors reports whether the site serves a registry. It is asked about "*" if the registry is unknown.
	Mirrors func(registry string) bool
}

// judge answers questions about a Supply. It remembers its answers, because many objects ask the same.
type judge struct {
	Supply
	included, listed map[string][]string
}

func newJudge(supply Supply) *judge {
	return &judge{supply, map[string][]string{}, map[string][]string{}}
}

// qualify completes a reference or a pattern as containerd would, but adds no tag.
func qualify(text string) (string, bool) {
	if strings.HasPrefix(text, unknown) {
		return text, true
	}
	const standIn = "0unknown0"
	ref, err := imageref.Parse(strings.ReplaceAll(text, unknown, standIn))
	return strings.ReplaceAll(ref.String(), standIn, unknown), err == nil && !strings.Contains(text, "://")
}

// registryOf returns the registry of a qualified pattern, which may be unknown.
func registryOf(pattern string) string {
	registry, _, _ := strings.Cut(pattern, "/")
	if strings.Contains(registry, unknown) {
		return unknown
	}
	return registry
}

// matching returns the references that match a pattern. An unknown tag may also be a digest.
func matching(refs []string, pattern string, known map[string][]string) []string {
	found, done := known[pattern]
	if done || pattern == unknown || pattern == "" {
		return found
	}
	text := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	if name, anyTag := strings.CutSuffix(text, ":.*"); anyTag {
		text = name + "[:@].*"
	}
	matcher, err := regexp.Compile("^" + text + "(@.*)?$")
	if err == nil {
		found = slices.DeleteFunc(slices.Clone(refs), func(ref string) bool { return !matcher.MatchString(ref) })
	}
	known[pattern] = found
	return found
}

// bundled returns the images of the profile that the pattern may stand for.
func (j *judge) bundled(pattern string) []string {
	return slices.Concat(matching(j.Included, pattern, j.included), matching(j.Listed, pattern, j.listed))
}

// covers reports whether the site will have an image whose name is only partly known.
func (j *judge) covers(n need) bool {
	if j.Mirrors(registryOf(n.ref)) {
		return true
	}
	hasList := slices.ContainsFunc(n.listHas, func(pattern string) bool {
		pattern, _ = qualify(pattern)
		return len(matching(j.Listed, pattern, j.listed)) > 0
	})
	return !j.isStale(n) && (hasList || len(j.bundled(n.ref)) > 0)
}

// isStale reports whether the profile's images are those of another release of the operator.
func (j *judge) isStale(n need) bool {
	current, ok := qualify(n.listRelease)
	colon := strings.LastIndex(current, ":")
	return ok && colon >= 0 && len(j.bundled(current[:colon]+":"+unknown)) > 0 && len(j.bundled(current)) == 0
}
