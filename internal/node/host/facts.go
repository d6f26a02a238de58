package host

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/inventory"
)

var dmiFiles = map[inventory.Fact]string{
	inventory.DMIVendor:  "sys_vendor",
	inventory.DMIProduct: "product_name",
	inventory.DMISerial:  "product_serial",
	inventory.DMIAsset:   "chassis_asset_tag",
}

// Facts returns what a node is known by. What a root does not say is taken from
// this machine, since an installer sees its target as a folder with an empty /sys.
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

// A name that came from DHCP is in the kernel alone.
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
