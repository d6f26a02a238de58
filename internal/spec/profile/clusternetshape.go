package profile

import "github.com/bundler/bundler/internal/spec/netplan"

func sharedAs(name string, s shape) shape {
	s.Shared = name
	return s
}

func overridesShape(key string) shape {
	return object(key, "What to take from the DHCP server.",
		integer("route-metric", "The metric of its routes. Default: 100."),
		boolean("use-dns", "Whether to use its name servers. Default: true."),
		boolean("use-routes", "Whether to use its routes. Default: true."),
	)
}

// deviceFields are the keys that every kind of device has.
var deviceFields = []shape{
	texts("addresses", "Static addresses, each with its prefix length."),
	boolean("dhcp4", "Whether to use DHCP for IPv4."),
	boolean("dhcp6", "Whether to use DHCP and router advertisements for IPv6."),
	overridesShape("dhcp4-overrides"), overridesShape("dhcp6-overrides"),
	text("dhcp-identifier", "How the DHCPv4 client identifies itself. Default: mac.", "mac", "duid"),
	boolean("accept-ra", "Whether to heed IPv6 router advertisements."),
	texts("link-local", "The families that get a link-local address: [ipv6], which is the default, or [].", "ipv6"),
	listOf("routes", "Static routes.", object("", "",
		text("to", "The destination: default, or a network such as 198.51.100.0/24."),
		text("via", "The router. Without one, the destination is on the link."),
		text("from", "The source address to prefer."),
		integer("metric", "The route's metric. The lowest wins."),
		boolean("on-link", "Whether the router is on the link although it is in none of the device's subnets."),
		text("scope", "global with via, and link without.", "global", "link"),
	)),
	text("gateway4", "The older way to write a default route for IPv4."),
	text("gateway6", "The older way to write a default route for IPv6."),
	object("nameservers", "What goes into resolv.conf. It cannot be combined with os.dns.",
		texts("addresses", "IP addresses of DNS servers."), texts("search", "Domains to search."),
	),
	integer("mtu", "The largest packet, in bytes."),
	text("macaddress", "A MAC address to use in place of the device's own."),
	boolean("optional", "Whether the boot goes on without waiting for this device."),
}

func devicesShape(kind netplan.Kind, doc string, own ...shape) shape {
	var parameters []shape
	for _, o := range kind.Options() {
		switch o.Key {
		case netplan.ARPTargets:
			parameters = append(parameters, texts(o.Key, o.Doc))
		case netplan.STP:
			parameters = append(parameters, boolean(o.Key, o.Doc))
		default:
			parameters = append(parameters, text(o.Key, o.Doc, o.Choices...))
		}
	}
	if parameters != nil {
		own = append(own, texts("interfaces", "The names of its members in this network."), object("parameters", "Its settings.", parameters...))
	}
	for _, field := range deviceFields {
		own = append(own, sharedAs("netplan-"+field.Key, field))
	}
	return mapOf(kind.Section(), doc, object("", "", own...))
}

var netplanFields = []shape{
	integer("version", "netplan's version, which can only be 2."),
	text("renderer", "Has no effect, since the base decides which network manager runs.", "networkd", "NetworkManager"),
	devicesShape(netplan.Ethernet, "Physical ports, each under its interface's name or, with match, under any name.",
		object("match", "Which ports are meant. All of its keys must fit.",
			text("macaddress", "The port's permanent MAC address."),
			text("name", "The interface's name, or a pattern such as enp1s*."),
			text("driver", "The name of the port's driver, or a pattern."),
		),
		text("set-name", "A new name for the port, which must be matched by macaddress."),
	),
	devicesShape(netplan.Bond, "Bonds, by the names of their interfaces."),
	devicesShape(netplan.VLAN, "VLANs, by the names of their interfaces.",
		integer("id", "The VLAN's number, from 1 to 4094."), text("link", "The name of the device in this network that carries it."),
	),
	devicesShape(netplan.Bridge, "Bridges, by the names of their interfaces."),
}

func netplanShape(doc string) shape {
	return sharedAs("netplan", object("network", doc, netplanFields...))
}

// refuseWholeNetplanFiles explains a pasted netplan file's first line, before that is reported as an unknown key.
func refuseWholeNetplanFiles(cluster value) {
	for _, holder := range append(objects(cluster.Get("nodes")), cluster) {
		for key := range holder.Get("network").Pairs() {
			if key.Raw() == "network" {
				key.Errorf("the key above already stands for the first line of a netplan file; remove this one, and move its keys up a level")
			}
		}
	}
}
