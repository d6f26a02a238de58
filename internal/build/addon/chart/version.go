package chart

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/profile"
)

// selector chooses a version. The zero value chooses the newest stable one. With both exact and constraint, as for
// 1.x, the constraint applies unless exact is listed.
type selector struct {
	exact, constraint string
	// helmsTags prefers the tags that Helm sees in a registry, which are those in strict SemVer, with no leading v.
	helmsTags bool
}

func selectorFor(wanted *profile.Chart) selector {
	return selector{exact: wanted.ExactVersion(), constraint: wanted.VersionRange(), helmsTags: wanted.VersionRange() != ""}
}

func otherSpelling(version string) string {
	if bare, ok := strings.CutPrefix(version, "v"); ok {
		return bare
	}
	return "v" + version
}

func (s selector) allows(version string) bool {
	if s.exact != "" && (version == s.exact || version == otherSpelling(s.exact)) {
		return true
	}
	return (s.exact == "" || s.constraint != "") && chartutil.IsCompatibleRange(cmp.Or(s.constraint, "*"), version)
}

// literal is the version that wins over every other, if it is listed.
func (s selector) literal() string { return cmp.Or(s.exact, s.constraint) }

// chooseTag chooses among the tags of a registry, written as versions.
func (s selector) chooseTag(name string, tags []string) (string, error) {
	if s.helmsTags {
		strict := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool {
			_, err := semver.StrictNewVersion(tag)
			return err != nil
		})
		if version, err := s.chooseAmong(name, strict, 0); err == nil {
			return version, nil
		}
	}
	return s.chooseAmong(name, tags, 0)
}

// chooseAmong chooses from a list, from which some versions that would be neither chosen nor shown may be omitted.
func (s selector) chooseAmong(name string, versions []string, omitted int) (string, error) {
	if slices.Contains(versions, s.literal()) {
		return s.literal(), nil
	}
	versions = newestFirst(versions)
	if i := slices.IndexFunc(versions, s.allows); i >= 0 {
		return versions[i], nil
	}
	if s == (selector{}) {
		return "", failure.Input.Errorf("%s has no stable version; set version to one of: %s", name, abbreviate(versions, omitted))
	}
	return "", failure.Input.Errorf("%s has no version %s%s; choose one of: %s", name, s.literal(), s.nearMiss(versions), abbreviate(versions, omitted))
}

var partialVersion = regexp.MustCompile(`^v?\d+(\.\d+)?$`)

// nearMiss says, in brackets, why a version that seems to match does not. It returns "" if there is no such version.
func (s selector) nearMiss(versions []string) string {
	if partialVersion.MatchString(s.exact) && slices.ContainsFunc(versions, selector{constraint: s.exact}.allows) {
		return fmt.Sprintf(" (for the newest that starts with it, write %s.x)", s.exact)
	}
	for _, version := range versions {
		if release, _, isPre := strings.Cut(version, "-"); isPre && s.constraint != "" && s.allows(release) {
			return " (a range takes a pre-release only if it names one, as >=1.2.0-0 does)"
		}
	}
	return ""
}

// newestFirst sorts versions, with those that are not semantic versions last.
func newestFirst(versions []string) []string {
	parsed := map[string]*semver.Version{}
	for _, version := range versions {
		parsed[version] = parseOrLowest(version)
	}
	return slices.SortedFunc(slices.Values(versions), func(a, b string) int {
		if order := compareParsed(parsed[b], parsed[a]); order != 0 {
			return order
		}
		return cmp.Compare(b, a)
	})
}

// CompareVersions orders two versions of a chart. A leading v does not count.
func CompareVersions(a, b string) int { return compareParsed(parseOrLowest(a), parseOrLowest(b)) }

// compareParsed follows SemVer. Builds of one version, which SemVer leaves in no order, go by the numbers in them.
func compareParsed(a, b *semver.Version) int {
	if order := a.Compare(b); order != 0 {
		return order
	}
	return rpm.EVR{Version: a.Metadata()}.Compare(rpm.EVR{Version: b.Metadata()})
}

func parseOrLowest(version string) *semver.Version {
	number, err := semver.NewVersion(version)
	if err != nil {
		return semver.New(0, 0, 0, "0", "")
	}
	return number
}

// shownChoices is how many names or versions an error suggests.
const shownChoices = 12

func abbreviate(names []string, omitted int) string {
	if more := len(names) + omitted - shownChoices; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shownChoices], ", "), more)
	}
	return cmp.Or(strings.Join(names, ", "), "(none)")
}
