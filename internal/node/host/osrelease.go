package host

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// osRelease holds the variables of os-release(5).
type osRelease map[string]string

func (h *Host) osRelease() osRelease {
	release := osRelease{}
	for line := range strings.Lines(cmp.Or(h.Chroot().Text("/etc/os-release"), h.Chroot().Text("/usr/lib/os-release"))) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok && !strings.HasPrefix(key, "#") {
			release[key] = strings.Trim(value, `"'`)
		}
	}
	return release
}

func (r osRelease) String() string {
	return cmp.Or(r["PRETTY_NAME"], strings.TrimSpace(r["ID"]+" "+r["VERSION_ID"]))
}

// family returns the packages that suit a system, or "" if Rancher builds none.
func (r osRelease) family() rke2.OS {
	ids := strings.Fields(strings.ToLower(r["ID"] + " " + r["ID_LIKE"]))
	like := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(ids, name) })
	}
	major, _, _ := strings.Cut(r["VERSION_ID"], ".")
	switch {
	case like("sle-micro", "sl-micro", "sle-micro-rancher", "sles", "sles_sap", "opensuse-leap-micro"):
		return rke2.SLEMicro
	case like("suse", "opensuse"):
		return rke2.MicroOS
	case r["ID"] == "fedora", r["ID"] == "amzn" && major == "2023":
		// RKE2's own installer gives them these packages.
		return rke2.EL8
	case like("rhel", "centos", "ol", "rocky", "almalinux") && slices.Contains([]string{"8", "9", "10"}, major):
		return rke2.OS("el" + major)
	}
	return ""
}

func usesZypper(os rke2.OS) bool { return os == rke2.SLEMicro || os == rke2.MicroOS }
