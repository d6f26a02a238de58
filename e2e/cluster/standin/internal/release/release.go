// Package release says how the release of RKE2 that the stand-in claims to be behaves.
package release

import (
	"fmt"
	"strings"
)

// Release is a version of RKE2, such as v1.34.3+rke2r1.
type Release struct {
	Minor, Patch, Revision int
}

// Parse reads a release's tag.
func Parse(tag string) (Release, error) {
	var r Release
	if _, err := fmt.Sscanf(tag, "v1.%d.%d+rke2r%d", &r.Minor, &r.Patch, &r.Revision); err != nil {
		return r, fmt.Errorf("%q is not a release such as v1.34.3+rke2r1", tag)
	}
	return r, nil
}

func (r Release) String() string {
	return fmt.Sprintf("v1.%d.%d+rke2r%d", r.Minor, r.Patch, r.Revision)
}

// ImageTag is the tag of the release's runtime image.
func (r Release) ImageTag() string { return strings.ReplaceAll(r.String(), "+", "-") }

// KubeletVersion is what the release's kubelet reports.
func (r Release) KubeletVersion() string { return r.String() }

// since reports whether the release has a change that came with these patches of consecutive minors, from minor on.
func (r Release) since(minor int, patches ...int) bool {
	index := r.Minor - minor
	return index >= len(patches) || index >= 0 && r.Patch >= patches[index]
}

// HasImageCache reports whether the release reads and writes agent/images/.cache.json.
func (r Release) HasImageCache() bool { return r.since(30, 13, 9, 5, 1) }

// CachesImageNames reports whether that cache lists each archive's images, and so can pin them again.
func (r Release) CachesImageNames() bool { return r.since(34, 10, 7, 3) }

// AddsDigestNames reports whether an imported image is also given the name repository@digest.
func (r Release) AddsDigestNames() bool { return r.since(33, 7, 3) }
