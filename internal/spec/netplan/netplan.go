// Package netplan describes a node's wired network in a subset of netplan's version 2, checks it, and renders it for
// systemd-networkd and for NetworkManager.
package netplan

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// Kind is a type of device, under the name that NetworkManager gives it.
type Kind string

// The kinds of device. All but Ethernet are virtual.
const (
	Ethernet Kind = "ethernet"
	Bond     Kind = "bond"
	VLAN     Kind = "vlan"
	Bridge   Kind = "bridge"
)

// Kinds lists the kinds of device.
func Kinds() []Kind { return []Kind{Ethernet, Bond, VLAN, Bridge} }

// Section returns netplan's key for the devices of this kind.
func (k Kind) Section() string { return string(k) + "s" }

// MaxDevices limits one node's network.
const MaxDevices = 256

// Network is all that one node is told about its network. The devices are sorted by ID.
type Network []Device

// Device is one entry of ethernets, bonds, vlans or bridges.
type Device struct {
	// ID is also the interface's name, unless the device has a Match.
	ID      string `json:"id"`
	Kind    Kind   `json:"kind"`
	Match   Match  `json:"match,omitzero"`
	SetName string `json:"setName,omitempty"`
	// Interfaces are the IDs of the members of a bond or a bridge, and Parameters has the values of its Options.
	Interfaces []string          `json:"interfaces,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// Link is the ID of the device that carries a VLAN, and Tag is the VLAN's number.
	Link string `json:"link,omitempty"`
	Tag  int    `json:"tag,omitempty"`

	MAC      string `json:"mac,omitempty"` // in place of the device's own
	MTU      int    `json:"mtu,omitempty"`
	Optional bool   `json:"optional,omitempty"`

	DHCP4 *DHCP `json:"dhcp4,omitempty"`
	DHCP6 *DHCP `json:"dhcp6,omitempty"`
	// DUID makes the DHCPv4 client identify itself by a DUID, and not by its MAC.
	DUID        bool           `json:"duid,omitempty"`
	AcceptRA    *bool          `json:"acceptRA,omitempty"`
	NoLinkLocal bool           `json:"noLinkLocal,omitempty"`
	Addresses   []netip.Prefix `json:"addresses,omitempty"`
	Routes      []Route        `json:"routes,omitempty"`
	DNS         []netip.Addr   `json:"dns,omitempty"`
	Search      []string       `json:"search,omitempty"`

	// Ports names the machine's ports that an Ethernet device matches. Only Bind sets it.
	Ports []string `json:"ports,omitempty"`
}

// Match chooses physical ports. Name and Driver are shell patterns.
type Match struct {
	MAC    string `json:"mac,omitempty"` // lower case, with colons
	Name   string `json:"name,omitempty"`
	Driver string `json:"driver,omitempty"`
	// InUse compares MAC with the address that a port has now, since some ports have no permanent one.
	InUse bool `json:"inUse,omitempty"`
}

// DHCP is a DHCP client of one family.
type DHCP struct {
	Metric   *uint32 `json:"metric,omitempty"`
	NoDNS    bool    `json:"noDNS,omitempty"`
	NoRoutes bool    `json:"noRoutes,omitempty"`
}

// dhcpMetric is netplan's default for routes from DHCP. It is below that of the ports which a network does not mention.
const dhcpMetric = 100

func (c *DHCP) metric() uint32 {
	if c == nil || c.Metric == nil {
		return dhcpMetric
	}
	return *c.Metric
}

// Route is a static route. Without Via, its destination is on the link.
type Route struct {
	To     netip.Prefix `json:"to"`
	Via    netip.Addr   `json:"via,omitzero"`
	From   netip.Addr   `json:"from,omitzero"`
	Metric uint32       `json:"metric,omitempty"`
	OnLink bool         `json:"onLink,omitempty"`
}

// DefaultRoute returns the default route through a router.
func DefaultRoute(via netip.Addr) Route {
	return Route{To: netip.PrefixFrom(via, 0).Masked(), Via: via}
}

// metric returns the route's metric, or the kernel's default for its family.
func (r Route) metric() uint32 {
	if r.Metric == 0 && r.To.Addr().Is6() {
		return 1024
	}
	return r.Metric
}

// Static returns the network of a node that has only addresses, and perhaps a gateway, on the port with this MAC.
func Static(mac string, addresses []netip.Prefix, gateway netip.Addr) Network {
	d := Device{ID: "node", Kind: Ethernet, Match: Match{MAC: mac, InUse: true}, Addresses: addresses}
	if gateway.IsValid() {
		route := DefaultRoute(gateway.WithZone(""))
		route.OnLink = true
		d.Routes = []Route{route}
	}
	return Network{d}
}

func (n Network) find(wanted func(Device) bool) *Device {
	if i := slices.IndexFunc(n, wanted); i >= 0 {
		return &n[i]
	}
	return nil
}

// Device returns the device with this ID, or nil.
func (n Network) Device(id string) *Device { return n.find(func(d Device) bool { return d.ID == id }) }

// owner returns the bond or bridge of which d is a member, or nil.
func (n Network) owner(d Device) *Device {
	return n.find(func(other Device) bool { return slices.Contains(other.Interfaces, d.ID) })
}

func (n Network) vlansOn(d Device) Network {
	return slices.DeleteFunc(slices.Clone(n), func(other Device) bool { return other.Link != d.ID })
}

// lower returns the IDs of the devices that d is made from.
func (d Device) lower() []string {
	if d.Link != "" {
		return []string{d.Link}
	}
	return d.Interfaces
}

// stack returns d and each device below it, once, with the members in the order in which they are listed.
func (n Network) stack(d Device) Network {
	all := Network{d}
	for i := 0; i < len(all); i++ {
		for _, id := range all[i].lower() {
			if below := n.Device(id); below != nil && all.Device(id) == nil {
				all = append(all, *below)
			}
		}
	}
	return all
}

// mtu returns the MTU that is set on d or that a VLAN takes from its link, or else 0.
func (n Network) mtu(d Device) int {
	for _, each := range n.stack(d) {
		if each.MTU != 0 || each.Kind != VLAN {
			return each.MTU
		}
	}
	return 0
}

// match returns how an Ethernet device finds its ports.
func (d Device) match() Match { return cmp.Or(d.Match, Match{Name: d.ID}) }

// several reports whether more than one port can match.
func (m Match) several() bool {
	return m.MAC == "" && (m.Name == "" || strings.ContainsAny(m.Name, "*?["))
}

// name returns the name that the network gives the interface, or "" if it is the machine's to choose.
func (d Device) name() string {
	if m := d.match(); d.SetName == "" && !strings.ContainsAny(m.Name, "*?[") {
		return m.Name
	}
	return d.SetName
}

// dynamic reports whether the device asks the network for an address of a family.
func (d Device) dynamic(v4 bool) bool {
	if v4 {
		return d.DHCP4 != nil
	}
	return d.DHCP6 != nil || d.AcceptRA != nil && *d.AcceptRA
}

func (d Device) static(v4 bool) bool {
	return slices.ContainsFunc(d.Addresses, func(a netip.Prefix) bool { return a.Addr().Is4() == v4 })
}

// addressed reports whether the device gets an address. One that does not only carries other devices.
func (d Device) addressed() bool { return len(d.Addresses) > 0 || d.dynamic(true) || d.dynamic(false) }

// speaks reports whether the device can have an address of a family. With IPv4 alone, it still heeds IPv6 routers.
func (d Device) speaks(v4 bool) bool {
	return d.static(v4) || d.dynamic(v4) || !v4 && d.addressed() && d.AcceptRA == nil && !d.NoLinkLocal
}

func (d Device) has(ip netip.Addr) bool {
	return slices.ContainsFunc(d.Addresses, func(a netip.Prefix) bool { return a.Addr() == ip })
}

// neighbours reports whether ip is in the subnet of one of the device's static addresses.
func (d Device) neighbours(ip netip.Addr) bool {
	return slices.ContainsFunc(d.Addresses, func(a netip.Prefix) bool { return a.Contains(ip) })
}

// Isolated reports whether the device reaches no port, as a bridge for a node's own virtual machines does not.
func (n Network) Isolated(d Device) bool {
	return n.stack(d).find(func(each Device) bool { return each.Kind == Ethernet }) == nil
}

// Addresses returns every static address.
func (n Network) Addresses() (all []netip.Prefix) {
	for _, d := range n {
		all = append(all, d.Addresses...)
	}
	return all
}

// Modules returns the kernel modules that the network needs, sorted.
func (n Network) Modules() (modules []string) {
	for _, d := range n {
		if module := map[Kind]string{Bond: "bonding", VLAN: "8021q", Bridge: "bridge"}[d.Kind]; module != "" {
			modules = append(modules, module)
		}
	}
	slices.Sort(modules)
	return slices.Compact(modules)
}
