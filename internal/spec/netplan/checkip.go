package netplan

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
)

func familyName(ip netip.Addr) string {
	if ip.Is4() {
		return "IPv4"
	}
	return "IPv6"
}

func (c *checker) addressing(d Device) {
	if c.owner(d) != nil {
		return
	}
	for i, address := range d.Addresses {
		holder := c.find(func(other Device) bool { return other.has(address.Addr()) })
		if holder.ID != d.ID || (Device{Addresses: d.Addresses[:i]}).has(address.Addr()) {
			c.fail(d, fmt.Sprint("addresses ", i), "%s has the address %s already; remove one of the two", holder.ID, address.Addr())
		}
	}
	for i, server := range d.DNS {
		if !d.speaks(server.Is4()) {
			c.fail(d, fmt.Sprint("nameservers addresses ", i), "%s has no %s address; put the name server on the device that reaches it", d.ID, familyName(server))
		}
	}
	if len(d.Search) > 0 && !d.addressed() {
		c.fail(d, "nameservers search", "%s has no address; put the domains on a device that has one", d.ID)
	}
	if d.NoLinkLocal && d.dynamic(false) {
		c.fail(d, "link-local", "dhcp6 and accept-ra need a link-local address; remove this, or them")
	}
	if d.DHCP4 != nil && d.DHCP6 != nil && !reflect.DeepEqual(d.DHCP4, d.DHCP6) {
		c.fail(d, "dhcp6-overrides", "as in netplan, a device with dhcp4 and dhcp6 needs the same overrides for both")
	}
}

func (c *checker) routes(d Device) {
	if c.owner(d) != nil {
		return
	}
	for i, route := range d.Routes {
		at, to, via := fmt.Sprint("routes ", i), route.To.Addr(), route.Via
		same := func(other Route) bool { return other.To == route.To && other.metric() == route.metric() }
		twin := c.before(d).find(func(other Device) bool { return slices.ContainsFunc(other.Routes, same) })
		if slices.ContainsFunc(d.Routes[:i], same) {
			twin = &d
		}
		switch {
		case via.IsValid() && via.Is4() != to.Is4():
			c.fail(d, at+" via", "%s and the destination %s must both be IPv4, or both IPv6", via, route.To)
		case !d.speaks(to.Is4()):
			c.fail(d, at, "%s has no %s address, so it cannot have this route; give it one, or move the route", d.ID, familyName(to))
		case via.IsValid() && c.find(func(other Device) bool { return other.has(via) }) != nil:
			c.fail(d, at+" via", "%s is the node's own address; give its router's", via)
		case via.IsValid() && !route.OnLink && !d.reaches(via):
			c.fail(d, at+" via", "%s is in no subnet of %s, so the node cannot reach it; correct it, or set on-link: true in a route", via, d.ID)
		case route.From.IsValid() && (route.From.Is4() != to.Is4() || !d.has(route.From) && !d.dynamic(to.Is4())):
			c.fail(d, at+" from", "%s is not an %s address of %s", route.From, familyName(to), d.ID)
		case twin != nil:
			c.fail(d, at, "%s has a route to %s with the same metric; remove one, or give the one to prefer a lower metric", twin.ID, route.To)
		}
	}
}

// reaches reports whether the kernel may take a router to be on the device's link.
func (d Device) reaches(router netip.Addr) bool {
	onLink := func(route Route) bool { return !route.Via.IsValid() && route.To.Contains(router) }
	return d.neighbours(router) || d.dynamic(router.Is4()) || router.Is6() && router.IsLinkLocalUnicast() || slices.ContainsFunc(d.Routes, onLink)
}

// Connects reports whether any device with a port gets an address.
func (n Network) Connects() bool {
	return n.find(func(d Device) bool { return d.addressed() && !n.Isolated(d) }) != nil
}

// CheckNodeIP returns why the network cannot give a node this address, or nil.
func (n Network) CheckNodeIP(ip netip.Addr) error {
	near := n.find(func(d Device) bool { return d.neighbours(ip) && !d.dynamic(ip.Is4()) })
	switch {
	case n.find(func(d Device) bool { return d.has(ip) }) != nil:
		return nil
	case near != nil:
		return fmt.Errorf("the node's network gives %s another address in the subnet of %s; make the two the same", near.ID, ip)
	case n.find(func(d Device) bool { return d.dynamic(ip.Is4()) }) == nil:
		return fmt.Errorf("with a network, this only names the node IP, and no device has %s; add it to the addresses of one, or turn on DHCP there", ip)
	}
	return nil
}

// WithBothFamilies returns the network with a dual-stack node's second address beside its first, if one device has the
// first, and none has or asks for an address of the second's family. Otherwise it returns the network as it is.
func (n Network) WithBothFamilies(addresses []netip.Prefix) Network {
	n = slices.Clone(n)
	holder := n.find(func(d Device) bool {
		return slices.ContainsFunc(addresses, func(a netip.Prefix) bool { return d.has(a.Addr()) })
	})
	for _, address := range addresses {
		v4 := address.Addr().Is4()
		// An address without a prefix length does not say what its subnet is.
		if holder != nil && !address.IsSingleIP() && n.find(func(d Device) bool { return d.static(v4) || d.dynamic(v4) }) == nil {
			holder.Addresses = append(slices.Clone(holder.Addresses), address)
		}
	}
	return n
}

// WithGateway returns the network with a default route through a node's gateway, on the device that has one of the
// node's addresses or else is in the gateway's subnet. Where that is up to DHCP, it returns the network as it is.
func (n Network) WithGateway(gateway netip.Addr, addresses []netip.Prefix) (Network, error) {
	route := DefaultRoute(gateway)
	var others []netip.Addr
	for _, d := range n {
		for _, other := range d.Routes {
			if other.To == route.To {
				others = append(others, other.Via)
			}
		}
	}
	if slices.Contains(others, gateway) {
		return n, nil
	} else if len(others) > 0 {
		return n, fmt.Errorf("the node's network has another default route for %s; remove one of the two", familyName(gateway))
	}
	n = slices.Clone(n)
	holder := n.find(func(d Device) bool { return d.neighbours(gateway) })
	for _, address := range addresses {
		own := n.find(func(d Device) bool { return d.has(address.Addr()) })
		if own != nil && address.Addr().Is4() == gateway.Is4() && (own.neighbours(gateway) || gateway.IsLinkLocalUnicast()) {
			holder = own
		}
	}
	switch {
	case n.find(func(d Device) bool { return d.has(gateway) }) != nil:
		return n, fmt.Errorf("%s is the node's own address; give its router's, or none", gateway)
	case holder != nil:
		route.OnLink = !holder.reaches(gateway)
		holder.Routes = append(slices.Clone(holder.Routes), route)
	case n.find(func(d Device) bool { return d.dynamic(gateway.Is4()) }) == nil:
		return n, fmt.Errorf("%s is in no subnet of the node's network; correct it, or write a route there with on-link: true", gateway)
	}
	return n, nil
}
