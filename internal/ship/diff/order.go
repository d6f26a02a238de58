package diff

import (
	"regexp"

	"github.com/Masterminds/semver/v3"

	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var (
	digits = regexp.MustCompile(`\d+`)
	// numberedTag matches version tags, but not a bare number, which may be a commit hash.
	numberedTag = regexp.MustCompile(`^(?:v(\d+(?:\.\d+)*)|(\d+(?:\.\d+)+))([-+_].*)?$`)
	// countedSuffix matches -build20250101, -rke2r1, -rc.2 and +up0.19.0, but no commit.
	countedSuffix = regexp.MustCompile(`^[-+_](?:build|rke2r|k3s|rancher|up|r|rc|alpha|beta)\.?[\d.]+$`)
)

func olderRelease(next, old string) bool {
	a, errA := rke2.ParseVersion(next)
	b, errB := rke2.ParseVersion(old)
	return errA == nil && errB == nil && a.Compare(b) < 0
}

func olderPackage(next, old string) bool {
	a, errA := rpm.ParseEVR(next)
	b, errB := rpm.ParseEVR(old)
	return errA == nil && errB == nil && a.Compare(b) < 0
}

// olderVersion follows SemVer. It falls back to olderTag for other strings, and for builds of the same version.
func olderVersion(next, old string) bool {
	a, errA := semver.NewVersion(next)
	b, errB := semver.NewVersion(old)
	if errA != nil || errB != nil || a.Equal(b) {
		return olderTag(next, old)
	}
	return a.LessThan(b)
}

// olderTag orders only plainly numbered tags, since a suffix may be a variant (-alpine) rather than a pre-release.
func olderTag(next, old string) bool {
	a, b := numberedTag.FindStringSubmatch(next), numberedTag.FindStringSubmatch(old)
	if a == nil || b == nil {
		return false
	}
	numberA, numberB := a[1]+a[2], b[1]+b[2]
	if numberA == numberB {
		alike := digits.ReplaceAllString(a[3], "0") == digits.ReplaceAllString(b[3], "0")
		return alike && countedSuffix.MatchString(a[3]) && rpm.EVR{Version: a[3]}.Compare(rpm.EVR{Version: b[3]}) < 0
	}
	// 7.4 stands for the latest 7.4.x, so only the parts that both have count.
	partsA, partsB := digits.FindAllString(numberA, -1), digits.FindAllString(numberB, -1)
	for i := range min(len(partsA), len(partsB)) {
		if order := (rpm.EVR{Version: partsA[i]}).Compare(rpm.EVR{Version: partsB[i]}); order != 0 {
			return order < 0
		}
	}
	return false
}
