package site

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// isAmong looks for the very image if the site names it, or was rendered with the bundle's chart. Otherwise the bundle's
// chart or release chooses the tag, which a node cannot work out, so an image that Resembles it will do.
func (i Image) isAmong(held []bundle.Image, source string, sameChart bool) bool {
	exact := i.Named || sameChart && !i.FollowsRKE2
	return slices.ContainsFunc(held, func(other bundle.Image) bool {
		isFirst := i.Second && slices.Contains(strings.Split(other.Source, ","), source)
		return other.Ref == i.Ref || !exact && !isFirst && i.Resembles(other.Ref)
	})
}

// Resembles reports whether ref may be another version of the image: it is in the same repository, and its tag has the
// words, such as alpine or fips, that tell this image from the repository's others.
func (i Image) Resembles(ref string) bool {
	own, err := imageref.Parse(i.Ref)
	other, otherErr := imageref.Parse(ref)
	if err != nil || otherErr != nil || own.Name() != other.Name() {
		return false
	}
	has := variantWords(other.Tag)
	return !slices.ContainsFunc(variantWords(own.Tag), func(word string) bool { return !slices.Contains(has, word) })
}

var (
	tagWord = regexp.MustCompile(`^([a-z]{3,})[0-9.]*$`)
	// versionWord matches the words that belong to a version, and the start of a commit's hash.
	versionWord = regexp.MustCompile(`^(alpha|beta|build|dev|latest|main|master|pre|release|sha|stable|[a-f]+)$`)
)

func variantWords(tag string) (words []string) {
	for _, part := range strings.FieldsFunc(strings.ToLower(tag), func(r rune) bool { return r == '-' || r == '_' }) {
		if match := tagWord.FindStringSubmatch(part); match != nil && !versionWord.MatchString(match[1]) {
			words = append(words, match[1])
		}
	}
	return words
}
