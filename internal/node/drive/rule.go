package drive

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Mismatch says why the rule, which the profile has at key, does not select the drive, or "" if it does. The drive's
// content is ignored, or else a second run would move on to the next drive once the first had been written.
func (d Drive) Mismatch(rule bootspec.DriveRule, key string) string {
	for _, condition := range []struct {
		key, value string
		patterns   []string
	}{
		{"device", d.Device, rule.Devices}, {"controller", d.controller, rule.Controllers},
		{"model", d.Model, rule.Models}, {"serial", d.serial, rule.Serials},
	} {
		if !matches(condition.patterns, condition.value) {
			return "does not match " + key + "." + condition.key
		}
	}
	switch {
	case d.readOnly:
		return "is read-only"
	case len(rule.Transports) > 0 && !slices.Contains(rule.Transports, d.transport):
		return "does not match " + key + ".transport"
	case d.Size < rule.MinSize:
		return fmt.Sprintf("has %d bytes, and %s.minSize is %d", d.Size, key, rule.MinSize)
	case d.Size > rule.MaxSize && rule.MaxSize > 0:
		return fmt.Sprintf("has %d bytes, and %s.maxSize is %d", d.Size, key, rule.MaxSize)
	case d.Removable && !rule.Removable:
		return "is removable, and " + key + ".removable is not set"
	}
	return ""
}

// normalise treats an underscore as a space, because udev and some releases of lsblk print one for the other.
func normalise(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(text, "_", " "))), " ")
}

func matches(patterns []string, value string) bool {
	return len(patterns) == 0 || value != "" && slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(normalise(pattern)), `\*`, ".*")+"$", normalise(value))
		return ok
	})
}
