package netplan

import (
	"fmt"
	"strings"
	"time"
)

const networkdDir = "/run/systemd/network/"

// networkdPath sorts before the files that give DHCP to every other port, since the first file that matches is used.
func networkdPath(d Device, extension string) string {
	return fmt.Sprintf("%s1%d-bundler-%s.%s", networkdDir, d.rank(), d.ID, extension)
}

// Networkd renders a bound network for systemd-networkd.
func (n Network) Networkd() []File {
	files := n.Renames()
	for _, d := range n {
		if d.Kind != Ethernet {
			files = append(files, File{networkdPath(d, "netdev"), 0o644, netdev(d)})
		}
		// A device without this file would stay down, even if it only carries others.
		files = append(files, File{networkdPath(d, "network"), 0o644, n.network(d)})
	}
	return files
}

// Renames returns udev's files for set-name, which are the same under either manager.
func (n Network) Renames() (files []File) {
	for _, d := range n {
		if d.SetName != "" {
			text := fmt.Sprintf("[Match]\nPermanentMACAddress=%s\n\n[Link]\nName=%s\n", d.Match.MAC, d.SetName)
			files = append(files, File{networkdPath(d, "link"), 0o644, text})
		}
	}
	return files
}

func netdev(d Device) string {
	var f ini
	f.section("NetDev")
	f.set("Name", d.ID)
	f.set("Kind", d.Kind)
	f.setIf(d.MAC != "", "MACAddress", d.MAC)
	f.section(map[Kind]string{Bond: "Bond", VLAN: "VLAN", Bridge: "Bridge"}[d.Kind])
	f.setIf(d.Kind == VLAN, "Id", d.Tag)
	for _, o := range d.Kind.Options() {
		if value := d.Parameters[o.Key]; value != "" && o.networkd != "" {
			f.set(o.networkd, strings.ReplaceAll(value, ",", " ")+map[time.Duration]string{ms: "ms"}[o.Unit])
		}
	}
	return f.String()
}

func (n Network) network(d Device) string {
	var f ini
	f.section("Match")
	matchLink(&f, d)

	f.section("Link")
	f.setIf(d.MAC != "", "MACAddress", d.MAC)
	f.setIf(n.mtu(d) != 0, "MTUBytes", n.mtu(d))
	if d.addressed() && !d.Optional && !n.Isolated(d) {
		f.set("RequiredForOnline", "routable")
	} else {
		f.set("RequiredForOnline", "no")
	}

	f.section("Network")
	for _, address := range d.Addresses {
		f.set("Address", address)
	}
	for _, server := range d.DNS {
		f.set("DNS", server)
	}
	f.setIf(len(d.Search) > 0, "Domains", strings.Join(d.Search, " "))
	if owner := n.owner(d); owner != nil {
		f.set(map[Kind]string{Bond: "Bond", Bridge: "Bridge"}[owner.Kind], owner.ID)
		f.setIf(owner.Parameters[Primary] == d.ID, "PrimarySlave", true)
	}
	for _, vlan := range n.vlansOn(d) {
		f.set("VLAN", vlan.ID)
	}
	f.setIf(n.outlastsCarrier(d), "ConfigureWithoutCarrier", "yes")
	f.setIf(!d.addressed() || d.NoLinkLocal, "LinkLocalAddressing", "no")
	n.automatic(&f, d)

	for _, route := range d.Routes {
		f.section("Route")
		f.set("Destination", route.To)
		f.setIf(route.Via.IsValid(), "Gateway", route.Via)
		f.setIf(route.Via.IsValid() && route.OnLink, "GatewayOnLink", "yes")
		f.setIf(!route.Via.IsValid(), "Scope", "link")
		f.setIf(route.From.IsValid(), "PreferredSource", route.From)
		f.setIf(route.Metric != 0, "Metric", route.Metric)
	}
	return f.String()
}

// outlastsCarrier reports whether a device is set up without a link. RKE2 binds to a static address, so that must exist.
func (n Network) outlastsCarrier(d Device) bool {
	return d.Kind != Ethernet || len(d.Addresses) > 0 || len(n.vlansOn(d)) > 0
}

func matchLink(f *ini, d Device) {
	m := d.match()
	f.setIf(m.MAC != "" && m.InUse, "MACAddress", m.MAC)
	f.setIf(m.MAC != "" && !m.InUse, "PermanentMACAddress", m.MAC)
	f.setIf(m.Name != "", "Name", m.Name)
	f.setIf(m.Driver != "", "Driver", m.Driver)
	// A pattern must match neither a VLAN or a bond, which have types of their own, nor a pod's veth, which has a kind.
	f.setIf(d.Kind == Ethernet, "Type", "ether")
	f.setIf(m.several(), "Kind", "!*")
}

// automatic ends the section Network with the settings for DHCP and router advertisements, and adds their own sections.
func (n Network) automatic(f *ini, d Device) {
	v4, v6 := d.DHCP4, d.DHCP6
	f.setIf(v4 != nil && v6 != nil, "DHCP", "yes")
	f.setIf(v4 != nil && v6 == nil, "DHCP", "ipv4")
	f.setIf(v4 == nil && v6 != nil, "DHCP", "ipv6")
	refuses := !d.addressed() || d.NoLinkLocal || d.AcceptRA != nil && !*d.AcceptRA
	f.setIf(refuses, "IPv6AcceptRA", "no")
	// By default, advertisements are ignored once a dual-stack cluster turns on forwarding.
	f.setIf(!refuses && d.dynamic(false), "IPv6AcceptRA", "yes")
	if v4 != nil {
		f.section("DHCPv4")
		f.setIf(!d.DUID, "ClientIdentifier", "mac")
		f.set("UseHostname", "no")
		f.set("UseDomains", !v4.NoDNS)
		f.set("UseMTU", n.mtu(d) == 0)
		f.set("RouteMetric", v4.metric())
		f.setIf(v4.NoDNS, "UseDNS", false)
		f.setIf(v4.NoRoutes, "UseRoutes", false)
	}
	if v6 != nil {
		f.section("DHCPv6")
		f.set("UseHostname", "no")
		f.setIf(refuses, "WithoutRA", "solicit")
		f.setIf(v6.NoDNS, "UseDNS", false)
		f.section("IPv6AcceptRA")
		f.set("RouteMetric", v6.metric())
		f.setIf(v6.NoDNS, "UseDNS", false)
		f.setIf(v6.NoRoutes, "UseGateway", false)
		f.setIf(v6.NoRoutes, "UseRoutePrefix", false)
	}
}
