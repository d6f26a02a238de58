package imageref

import (
	"regexp"
	"strings"
)

// Pattern selects images by name. In its text, * stands for anything, a name without a tag or a digest matches every
// one, and a short name implies docker.io as it does in a pod.
type Pattern struct{ matcher *regexp.Regexp }

// NewPattern reads any text as a pattern.
func NewPattern(text string) Pattern {
	text = strings.ReplaceAll(regexp.QuoteMeta(CanonicalName(text)), `\*`, ".*")
	return Pattern{regexp.MustCompile(`^(docker\.io/(library/)?)?` + text + `(:[^/@]+)?(@.+)?$`)}
}

// Matches reports whether the pattern matches one of the spellings of a reference, such as it and its CanonicalName.
func (p Pattern) Matches(spellings ...string) bool {
	for _, ref := range spellings {
		if p.matcher.MatchString(ref) {
			return true
		}
	}
	return false
}
