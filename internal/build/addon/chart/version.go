package chart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/bundler/bundler/internal/base/failure"
)

// selector chooses a version. The zero value chooses the newest stable one.
type selector struct{ exact, constraint string }

func otherSpelling(version string) string {
	if bare, ok := strings.CutPrefix(version, "v"); ok {
		return bare
	}
	return "v" + version
}

func (s selector) allows(version string) bool {
	if s.exact != "" {
		return version == s.exact || version == otherSpelling(s.exact)
	}
	return chartutil.IsCompatibleRange(cmp.Or(s.constraint, "*"), version)
}

// literal is the version that wins over every other, if it is listed.
func (s selector) literal() string { return cmp.Or(s.exact, s.constraint) }

func (s selector) choose(name string, versions []string) (string, error) {
	return s.chooseAmong(name, versions, 0)
}

// chooseAmong is choose for a list from which some versions, which would be neither chosen nor shown, were omitted.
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
	return "", failure.Input.Errorf("%s has no version %s; choose one of: %s", name, s.literal(), abbreviate(versions, omitted))
}

// newestFirst sorts versions, with those that are not semantic versions last.
func newestFirst(versions []string) []string {
	parsed := map[string]*semver.Version{}
	for _, version := range versions {
		number, err := semver.NewVersion(version)
		if err != nil {
			number = semver.New(0, 0, 0, "0", "")
		}
		parsed[version] = number
	}
	return slices.SortedFunc(slices.Values(versions), func(a, b string) int {
		return cmp.Or(parsed[b].Compare(parsed[a]), cmp.Compare(b, a))
	})
}

// shownChoices is how many names or versions an error suggests.
const shownChoices = 12

func abbreviate(names []string, omitted int) string {
	if more := len(names) + omitted - shownChoices; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shownChoices], ", "), more)
	}
	return cmp.Or(strings.Join(names, ", "), "(none)")
}
