package rpm

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// EVR is an epoch, a version and a release. A dependency may have no release.
type EVR struct {
	Epoch            int
	Version, Release string
}

// ParseEVR reads [epoch:]version[-release].
func ParseEVR(s string) (EVR, error) {
	evr := splitEVR(s)
	if evr.Version == "" || strings.HasSuffix(s, "-") || strings.ContainsAny(evr.Version+evr.Release, ": \t\r\n") {
		return EVR{}, failure.Input.Errorf("%.80q is not an RPM version: want [epoch:]version[-release]", s)
	}
	return evr, nil
}

// splitEVR accepts any text, as rpm does for the versions in a header.
func splitEVR(s string) EVR {
	var evr EVR
	if before, after, ok := strings.Cut(s, ":"); ok {
		if epoch, err := parseEpoch(before); err == nil {
			evr.Epoch, s = epoch, after
		}
	}
	evr.Version = s
	if dash := strings.LastIndexByte(s, '-'); dash >= 0 {
		evr.Version, evr.Release = s[:dash], s[dash+1:]
	}
	return evr
}

func parseEpoch(s string) (int, error) {
	epoch, err := strconv.ParseUint(cmp.Or(s, "0"), 10, 32)
	return int(epoch), err
}

// String returns [epoch:]version[-release], with no zero epoch.
func (e EVR) String() string {
	s := e.Version
	if e.Epoch != 0 {
		s = strconv.Itoa(e.Epoch) + ":" + s
	}
	if e.Release != "" {
		s += "-" + e.Release
	}
	return s
}

// Compare returns -1, 0 or 1 as e is older than, the same as or newer than other.
func (e EVR) Compare(other EVR) int {
	if order := cmp.Compare(e.Epoch, other.Epoch); order != 0 {
		return order
	}
	if order := compareVersions(e.Version, other.Version); order != 0 {
		return order
	}
	if e.Release == "" || other.Release == "" {
		// A missing release sorts before every other, even one that begins with a tilde.
		return cmp.Compare(len(e.Release), len(other.Release))
	}
	return compareVersions(e.Release, other.Release)
}

// segmentKind classifies a run of characters in a version. The constants are in rpm's sort order, oldest first.
type segmentKind int

const (
	tilde segmentKind = iota
	endOfVersion
	caret
	letters
	digits
	separator
)

func compareVersions(a, b string) int {
	for a != b {
		kindA, textA, restA := nextSegment(a)
		kindB, textB, restB := nextSegment(b)
		order := cmp.Compare(kindA, kindB)
		if order == 0 && kindA == digits {
			// Numbers may be longer than any integer type.
			textA, textB = strings.TrimLeft(textA, "0"), strings.TrimLeft(textB, "0")
			order = cmp.Compare(len(textA), len(textB))
		}
		order = cmp.Or(order, strings.Compare(textA, textB))
		if order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return 0
}

func nextSegment(s string) (kind segmentKind, text, rest string) {
	for s != "" && kindOf(s[0]) == separator {
		s = s[1:]
	}
	if s == "" {
		return endOfVersion, "", ""
	}
	kind, n := kindOf(s[0]), 1
	for kind >= letters && n < len(s) && kindOf(s[n]) == kind {
		n++
	}
	return kind, s[:n], s[n:]
}

func kindOf(c byte) segmentKind {
	switch {
	case '0' <= c && c <= '9':
		return digits
	case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
		return letters
	case c == '~':
		return tilde
	case c == '^':
		return caret
	}
	return separator
}
