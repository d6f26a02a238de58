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

func (s selector) choose(name string, versions []string) (string, error) {
	if literal := cmp.Or(s.exact, s.constraint); slices.Contains(versions, literal) {
		return literal, nil
	}
	versions = newestFirst(versions)
	if i := slices.IndexFunc(versions, s.allows); i >= 0 {
		return versions[i], nil
	}
	if s == (selector{}) {
		return "", failure.Input.Errorf("%s has no stable version; set version to one of: %s", name, abbreviate(versions))
	}
	return "", failure.Input.Errorf("%s has no version %s; choose one of: %s", name, cmp.Or(s.exact, s.constraint), abbreviate(versions))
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

func abbreviate(names []string) string {
	const shown = 12
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return cmp.Or(strings.Join(names, ", "), "(none)")
}
