package profile

import (
	"cmp"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/netplan"
)

// readNetplan reads each value of a network by itself. The network may be only a part of a node's.
func readNetplan(v value) (network netplan.Network) {
	if version := v.Get("version"); version.IsSet() && version.Text() != "2" {
		version.Errorf("only netplan's version 2 is read; write 2, or remove this")
	}
	yamldoc.OneOf(v.Get("renderer"), "", "networkd", "NetworkManager")
	for _, kind := range netplan.Kinds() {
		for id, entry := range v.Get(kind.Section()).Pairs() {
			if entry.IsMap() {
				network = append(network, readDevice(entry, id.Raw(), kind))
			}
		}
	}
	slices.SortStableFunc(network, func(a, b netplan.Device) int { return cmp.Compare(a.ID, b.ID) })
	return network
}

func readDevice(v value, id string, kind netplan.Kind) netplan.Device {
	match, servers := v.Get("match"), v.Get("nameservers")
	d := netplan.Device{
		ID: id, Kind: kind, SetName: v.Get("set-name").Text(),
		Match:      netplan.Match{MAC: portMAC(match.Get("macaddress")), Name: match.Get("name").Text(), Driver: match.Get("driver").Text()},
		Interfaces: each(v.Get("interfaces"), value.Text), Parameters: readParameters(v.Get("parameters"), kind),
		Link: v.Get("link").Text(), Tag: int(v.Get("id").Int(1, 4094)),
		MAC: portMAC(v.Get("macaddress")), MTU: int(v.Get("mtu").Int(68, math.MaxUint16)), Optional: v.Get("optional").Bool(),
		DHCP4: readDHCP(v, "dhcp4"), DHCP6: readDHCP(v, "dhcp6"), DUID: yamldoc.OneOf(v.Get("dhcp-identifier"), "mac", "mac", "duid") == "duid",
		AcceptRA: v.Get("accept-ra").OptionalBool(), NoLinkLocal: v.Get("link-local").IsSet() && len(v.Get("link-local").Items()) == 0,
		Addresses: each(v.Get("addresses"), staticAddress),
		DNS:       each(servers.Get("addresses"), remoteAddress), Search: each(servers.Get("search"), value.Text),
	}
	for _, family := range v.Get("link-local").Items() {
		yamldoc.OneOf(family, "", "ipv6")
	}
	for _, item := range objects(v.Get("routes")) {
		d.Routes = append(d.Routes, readRoute(item))
	}
	for _, key := range gatewayKeys(v) {
		router := remoteAddress(v.Get(key))
		if router.IsValid() && router.Is4() != (key == "gateway4") {
			v.Get(key).Errorf("%s is of the other family; gateway4 takes an IPv4 address, and gateway6 an IPv6 one", router)
		}
		d.Routes = append(d.Routes, netplan.DefaultRoute(router))
	}
	return d
}

// gatewayKeys returns the keys of a device whose routes follow those of its list.
func gatewayKeys(device value) []string {
	return slices.DeleteFunc([]string{"gateway4", "gateway6"}, func(key string) bool { return !device.Get(key).IsSet() })
}

func portMAC(v value) string {
	text := mac(v)
	if address, err := net.ParseMAC(text); err == nil && address[0]&1 != 0 {
		v.Errorf("%s is a multicast address, which no port can have; its first byte must be even", text)
	}
	return text
}

func staticAddress(v value) netip.Prefix {
	if _, err := netip.ParseAddr(v.Text()); err == nil {
		v.Errorf("%s has no prefix length; add that of its subnet, as in 192.0.2.10/24", v.Text())
	}
	return nodeAddress(v)
}

// remoteAddress reads the address of a router or a server.
func remoteAddress(v value) netip.Addr {
	ip, err := netip.ParseAddr(v.Text())
	ip = ip.Unmap()
	switch {
	case !v.IsSet():
	case err != nil || ip.Zone() != "":
		v.Errorf("%.60q is not an address such as 192.0.2.1", v.Text())
	case !ip.IsGlobalUnicast() && !ip.IsLinkLocalUnicast():
		v.Errorf("%s is not the address of a machine on the network", ip)
	default:
		return ip
	}
	return netip.Addr{}
}

func readDHCP(device value, key string) *netplan.DHCP {
	v := device.Get(key + "-overrides")
	refused := func(key string) bool { return v.Get(key).IsSet() && !v.Get(key).Bool() }
	client := &netplan.DHCP{NoDNS: refused("use-dns"), NoRoutes: refused("use-routes")}
	if metric := v.Get("route-metric"); metric.IsSet() {
		client.Metric = new(uint32(metric.Int(0, math.MaxUint32-1)))
	}
	if !device.Get(key).Bool() {
		return nil
	}
	return client
}

func readRoute(v value) netplan.Route {
	route := netplan.Route{
		Via: remoteAddress(v.Get("via")), From: remoteAddress(v.Get("from")),
		Metric: uint32(v.Get("metric").Int(0, math.MaxUint32-1)), OnLink: v.Get("on-link").Bool(),
	}
	to, hasVia := v.Get("to"), v.Get("via").IsSet()
	prefix, err := netip.ParsePrefix(to.Text())
	if ip, notBare := netip.ParseAddr(to.Text()); notBare == nil && !ip.IsUnspecified() {
		prefix, err = netip.PrefixFrom(ip, ip.BitLen()), nil
	}
	switch {
	case !required(to, "give the destination, or default"):
	case to.Text() == "default" && !hasVia:
		v.Get("via").Errorf("missing; a default route needs a router")
	case to.Text() == "default":
		route.To = netplan.DefaultRoute(route.Via).To
	case err != nil || prefix.Addr().Is4In6():
		to.Errorf("%.60q is neither default nor a network such as 198.51.100.0/24", to.Text())
	case prefix != prefix.Masked():
		to.Errorf("%s is an address in a network; write the network, %s", prefix, prefix.Masked())
	default:
		route.To = prefix
	}
	if scope := yamldoc.OneOf(v.Get("scope"), "", "global", "link"); scope != "" && hasVia != (scope == "global") {
		v.Get("scope").Errorf("a route with via is global, and one without is link; remove this")
	}
	return route
}

const maxARPTargets = 16

func readParameters(v value, kind netplan.Kind) map[string]string {
	given := map[string]string{}
	for _, o := range kind.Options() {
		switch field := v.Get(o.Key); {
		case field.IsEmpty():
		case o.Key == netplan.STP:
			given[o.Key] = strconv.FormatBool(field.Bool())
		case o.Key == netplan.ARPTargets:
			given[o.Key] = strings.Join(each(field, arpTarget), ",")
			if len(field.Items()) > maxARPTargets {
				field.Errorf("a bond takes at most %d targets", maxARPTargets)
			}
		case o.Choices != nil:
			given[o.Key] = yamldoc.OneOf(field, o.Choices[0], o.Choices...)
		case o.Most != 0:
			number, err := o.Number(field.Text())
			if err != nil {
				field.Errorf("%v", err)
			}
			given[o.Key] = number
		default:
			given[o.Key] = field.Text()
		}
	}
	return kind.WithDefaults(given)
}

func arpTarget(v value) string {
	ip := remoteAddress(v)
	if ip.Is6() {
		v.Errorf("ARP reaches only IPv4 addresses")
	}
	return ip.String()
}
