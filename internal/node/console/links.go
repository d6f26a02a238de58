package console

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
)

const netClass = "/sys/class/net/"

// Link is a network port, or a bond, VLAN or bridge on top of one.
type Link struct {
	Name string `json:"name"`
	// MAC is a port's own, even in a bond, since that is the one which a profile names.
	MAC       string         `json:"mac"`
	Addresses []netip.Prefix `json:"addresses,omitempty"`
	// Up means that the link is switched on, and Carrier that it is connected too.
	Up      bool `json:"up"`
	Carrier bool `json:"carrier"`
	// MemberOf names its bond or bridge.
	MemberOf string `json:"memberOf,omitempty"`
}

// stacked matches the uevent file of a link that an administrator puts on a port. A CNI's tunnels lie on ports too.
var stacked = regexp.MustCompile(`(?m)^DEVTYPE=(bond|vlan|bridge)$`)

// readLinks starts from the physical ports and goes upwards, so it never reaches a pod's veth or a CNI's bridge. Links
// with an address come first.
func readLinks(disk *rootdir.Chroot, addresses func(name string) []netip.Prefix) []Link {
	var names []string
	all, _ := disk.List(netClass)
	for _, entry := range all {
		if disk.Has(netClass + entry.Name() + "/device") {
			names = append(names, entry.Name())
		}
	}
	links := []Link{}
	for i := 0; i < len(names); i++ {
		dir := netClass + names[i] + "/"
		files, _ := disk.List(dir)
		for _, file := range files {
			if upper, ok := strings.CutPrefix(file.Name(), "upper_"); ok && !slices.Contains(names, upper) && stacked.MatchString(disk.Text(netClass+upper+"/uevent")) {
				names = append(names, upper)
			}
		}
		// A virtual function of an SR-IOV card is for pods, unless the node has an address on it.
		if link := readLink(disk, names[i], addresses(names[i])); link.isAddressed() || !disk.Has(dir+"device/physfn") {
			links = append(links, link)
		}
	}
	rank := func(l Link) int { return map[bool]int{false: 1}[l.isAddressed()] }
	slices.SortFunc(links, func(a, b Link) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	return links
}

func readLink(disk *rootdir.Chroot, name string, addresses []netip.Prefix) Link {
	const flagUp = 1
	dir := netClass + name + "/"
	flags, _ := strconv.ParseUint(disk.Text(dir+"flags"), 0, 32)
	link := Link{
		Name: name, MAC: cmp.Or(disk.Text(dir+"bonding_slave/perm_hwaddr"), disk.Text(dir+"address")),
		Up: flags&flagUp != 0, Carrier: disk.Text(dir+"carrier") == "1",
	}
	if master, err := disk.Readlink(dir + "master"); err == nil {
		link.MemberOf = path.Base(master)
	}
	// NetworkManager adds and removes the link-local address each time that it tries DHCP.
	link.Addresses = slices.DeleteFunc(addresses, func(p netip.Prefix) bool { return p.Addr().Is6() && p.Addr().IsLinkLocalUnicast() })
	return link
}

func (l Link) isAddressed() bool { return len(l.Addresses) > 0 }

// addressesOn asks the kernel, so it works with any network manager. A node that is not live has no addresses.
func addressesOn(h *host.Host) func(name string) []netip.Prefix {
	var interfaces []net.Interface
	if h.Live() {
		interfaces, _ = net.Interfaces()
	}
	return func(name string) (prefixes []netip.Prefix) {
		i := slices.IndexFunc(interfaces, func(each net.Interface) bool { return each.Name == name })
		if i < 0 {
			return nil
		}
		addresses, _ := interfaces[i].Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				prefixes = append(prefixes, prefix)
			}
		}
		return prefixes
	}
}

func (l Link) text() string {
	var parts []string
	switch {
	case !l.Up:
		parts = append(parts, "switched off")
	case !l.Carrier:
		parts = append(parts, "no link")
	case l.MemberOf == "" && !l.isAddressed():
		parts = append(parts, "no address")
	}
	if l.MemberOf != "" {
		parts = append(parts, "in "+l.MemberOf)
	}
	for _, address := range l.Addresses[:min(len(l.Addresses), maxAddresses)] {
		parts = append(parts, address.String())
	}
	if more := len(l.Addresses) - maxAddresses; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return l.MAC + "  " + strings.Join(parts, ", ")
}
