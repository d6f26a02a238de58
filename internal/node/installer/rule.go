package installer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// ruleMismatch says why the rule does not select the device, or "" if it does. The device's content is ignored, or else
// a second run would move on to the next disk once the first had been written.
func ruleMismatch(rule bootspec.Rule, d device) string {
	for _, condition := range []struct {
		key, value string
		patterns   []string
	}{
		{"device", d.Device, rule.Devices}, {"controller", d.controller, rule.Controllers},
		{"model", d.Model, rule.Models}, {"serial", d.serial, rule.Serials},
	} {
		if !matches(condition.patterns, condition.value) {
			return "does not match os.install." + condition.key
		}
	}
	switch {
	case d.readOnly:
		return "is read-only"
	case len(rule.Transports) > 0 && !slices.Contains(rule.Transports, d.transport):
		return "does not match os.install.transport"
	case d.Size < rule.MinSize:
		return fmt.Sprintf("has %d bytes, and os.install.minSize is %d", d.Size, rule.MinSize)
	case d.Size > rule.MaxSize && rule.MaxSize > 0:
		return fmt.Sprintf("has %d bytes, and os.install.maxSize is %d", d.Size, rule.MaxSize)
	case d.removable && !rule.Removable:
		return "is removable, and os.install.removable is not set"
	}
	return ""
}

// imageMismatch says why the image would not boot from the device, or "" if it would.
func imageMismatch(plan bootspec.Plan, d device) string {
	switch {
	case d.Size < plan.Size:
		return fmt.Sprintf("is too small for the image, which needs %s (%d bytes)", bytesize.Size(plan.Size), plan.Size)
	case d.SectorSize != plan.SectorSize:
		return fmt.Sprintf("has sectors of %d bytes, and the image was built for %d; build with os.sectorSize: %[1]d", d.SectorSize, plan.SectorSize)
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
