// Package rke2 holds what bundler knows about RKE2: versions, assets, paths, configuration and release quirks.
package rke2

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Version is one RKE2 release, such as v1.34.3+rke2r1.
type Version struct {
	Major, Minor, Patch int
	Pre                 string // "rc1" in v1.36.4-rc1+rke2r1
	Release             int    // 1 in rke2r1; 0 if the text named none
}

// The release follows "+" in a tag, "%2B" in a URL, "-" in an image tag and "~" in an RPM.
var versionPattern = regexp.MustCompile(`(?i)^v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})(?:[-~]((?:alpha|beta|rc)\d{1,4}))?(?:(?:[-+~]|%2B)rke2r([1-9]\d{0,3}))?$`)

// ParseVersion reads a version in any of upstream's spellings.
func ParseVersion(text string) (Version, error) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf("%.80q is not an RKE2 version such as 1.34.3 or v1.34.3+rke2r1", text)
	}
	return Version{
		Major: number(match[1]), Minor: number(match[2]), Patch: number(match[3]),
		Pre: strings.ToLower(match[4]), Release: number(match[5]),
	}, nil
}

// number parses digits that a pattern has matched, and returns 0 for "".
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// String returns the release's tag.
func (v Version) String() string { return "v" + v.format("-", "+") }

// RPM returns the Version field of the release's packages.
func (v Version) RPM() string { return v.format("~", "~") }

// Kubernetes returns the version that the cluster reports to a chart.
func (v Version) Kubernetes() string {
	v.Pre = ""
	return v.String()
}

// Series returns the Kubernetes minor version, such as "1.34".
func (v Version) Series() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// RuntimeImage returns the image from which this release's binary takes its kubelet and containerd.
func (v Version) RuntimeImage() string {
	return "docker.io/rancher/rke2-runtime:v" + v.format("-", "-")
}

func (v Version) format(beforePre, beforeRelease string) string {
	text := fmt.Sprintf("%s.%d", v.Series(), v.Patch)
	if v.Pre != "" {
		text += beforePre + v.Pre
	}
	return fmt.Sprintf("%s%srke2r%d", text, beforeRelease, v.Release)
}

// Compare orders releases. Unlike in semver, rke2rN counts, and outranks Pre: rc1+rke2r2 is after the final rke2r1.
func (v Version) Compare(w Version) int {
	vStage, vNumber := v.stage()
	wStage, wNumber := w.stage()
	return cmp.Or(
		cmp.Compare(v.Major, w.Major), cmp.Compare(v.Minor, w.Minor), cmp.Compare(v.Patch, w.Patch),
		cmp.Compare(v.Release, w.Release), cmp.Compare(vStage, wStage), cmp.Compare(vNumber, wNumber),
	)
}

// stage names the pre-release stage so that alpha < beta < rc < release.
func (v Version) stage() (string, int) {
	name := strings.TrimRight(v.Pre, "0123456789")
	return cmp.Or(name, "release"), number(v.Pre[len(name):])
}

// MarshalText writes the release's tag.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText is ParseVersion for decoders.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}

// since reports whether v has a feature, given the first {minor, patch} with it in each series, oldest first.
func (v Version) since(firsts ...[2]int) bool {
	for _, first := range firsts {
		if v.Minor == first[0] {
			return v.Patch >= first[1]
		}
	}
	return v.Minor > firsts[len(firsts)-1][0]
}

// Channel is a moving name for a release: stable, latest, testing or a series such as v1.34.
type Channel string

var channelPattern = regexp.MustCompile(`^(stable|latest|testing|v1\.\d{1,4})$`)

// ParseChannel reads a channel's name. A series may lack its "v".
func ParseChannel(text string) (Channel, bool) {
	text = strings.ToLower(text)
	if strings.HasPrefix(text, "1.") {
		text = "v" + text
	}
	return Channel(text), channelPattern.MatchString(text)
}

// URL returns the address that redirects to the channel's current release.
func (c Channel) URL() string { return "https://update.rke2.io/v1-release/channels/" + string(c) }
