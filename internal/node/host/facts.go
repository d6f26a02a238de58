package host

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/inventory"
)

var dmiFiles = map[inventory.Fact]string{
	inventory.DMIVendor:  "sys_vendor",
	inventory.DMIProduct: "product_name",
	inventory.DMISerial:  "product_serial",
	inventory.DMIAsset:   "chassis_asset_tag",
}

// Facts returns the host name, MACs and DMI values that identify a node. Any that the root lacks come from this
// machine, since an installer sees its target as a directory with an empty /sys.
func (h *Host) Facts() inventory.Facts { return h.factsOn(&Host{Root: "/"}) }

func (h *Host) factsOn(machine *Host) inventory.Facts {
	facts := inventory.Facts{Hostname: cmp.Or(h.hostname(), machine.hostname()), MACs: h.macs(), DMI: h.dmi()}
	if len(facts.MACs) == 0 {
		facts.MACs = machine.macs()
	}
	if len(facts.DMI) == 0 {
		facts.DMI = machine.dmi()
	}
	return facts
}

// Hostname returns the name in /etc/hostname, or "".
func (h *Host) Hostname() string {
	text, _ := h.Chroot().ReadFile("/etc/hostname")
	for line := range strings.Lines(string(textfile.Decode(text))) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			return line
		}
	}
	return ""
}

// hostname falls back to the kernel's name, since one from DHCP is not in /etc/hostname.
func (h *Host) hostname() string {
	return cmp.Or(h.Hostname(), h.Chroot().Text("/proc/sys/kernel/hostname"))
}

func (h *Host) macs() []string {
	var macs []string
	devices, _ := h.Chroot().List("/sys/class/net")
	for _, device := range devices {
		// A bond gives all its members one address.
		for _, file := range []string{"address", "bonding_slave/perm_hwaddr"} {
			mac, err := net.ParseMAC(h.Chroot().Text("/sys/class/net/" + device.Name() + "/" + file))
			if err == nil && device.Name() != "lo" && slices.Max(mac) != 0 {
				macs = append(macs, mac.String())
			}
		}
	}
	slices.Sort(macs)
	return slices.Compact(macs)
}

func (h *Host) dmi() map[inventory.Fact]string {
	dmi := map[inventory.Fact]string{}
	for fact, file := range dmiFiles {
		if value := h.Chroot().Text("/sys/class/dmi/id/" + file); value != "" {
			dmi[fact] = value
		}
	}
	return dmi
}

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

// family returns the family of RKE2's packages that suits the system, or "" if Rancher builds none.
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
