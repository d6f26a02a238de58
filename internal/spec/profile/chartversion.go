package profile

import (
	"regexp"

	"github.com/Masterminds/semver/v3"
)

var (
	versionPattern  = regexp.MustCompile(`^[vV]?\d[-+_.A-Za-z0-9]{0,127}$`)
	wildcardPattern = regexp.MustCompile(`^v?\d+(\.\d+)?(\.[xX]){1,2}(-|$)`)
	placeholder     = regexp.MustCompile(`%%[A-Za-z]\w*%%`)
)

// ExactVersion returns Version if a repository could publish a chart under it, and otherwise "". A text such as 1.x is
// both that and a range, and a chart that is published under it wins.
func (c *Chart) ExactVersion() string {
	if versionPattern.MatchString(c.Version) {
		return c.Version
	}
	return ""
}

// VersionRange returns Version if it is a range, and otherwise "". Unlike in Helm, 1.2 is an exact version.
func (c *Chart) VersionRange() string {
	if c.Version == "" || c.ExactVersion() != "" && !wildcardPattern.MatchString(c.Version) {
		return ""
	}
	if _, err := semver.NewConstraint(c.Version); err != nil {
		return ""
	}
	return c.Version
}

// checkVersion checks the version of the add-on v, which may have come from the tag of an oci:// chart.
func (c *Chart) checkVersion(v value) {
	switch version, found := v.Get("version"), placeholder.FindString(c.Version); {
	case c.Version == "" || c.ExactVersion() != "":
	case found != "":
		version.Errorf("%s is a placeholder that a build service fills in; give the published version", found)
	case version.Text() == "":
		v.Get("chart").Errorf("the tag %.60q is not an exact version; give one such as 1.2.3, or remove the tag and give a range in version", c.Version)
	case c.VersionRange() == "":
		version.Errorf(`%.60q is not an exact version or a range; give one such as 1.2.3, "^1.2" or ">=1.2 <2", or omit it to have the lock pin the newest`, c.Version)
	}
}
