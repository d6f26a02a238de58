package netplan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/uuid"
)

const (
	connectionDir = "/run/NetworkManager/system-connections/"
	deviceConfig  = "/run/NetworkManager/conf.d/80-bundler-node.conf"

	// WiredUUID is that of the connection in a disk's root that gives DHCP to every other port.
	WiredUUID = "6f1c0d52-83b7-4c1e-9a35-0b7de2a4c901"
	// forever is NetworkManager's value for a timeout that never ends.
	forever = math.MaxInt32
)

// UUID returns that of the device's connection in NetworkManager, which depends only on its kind and ID.
func (d Device) UUID() string {
	return uuid.NewSHA1(uuid.MustParse(WiredUUID), []byte(string(d.Kind)+" "+d.ID)).String()
}

// NetworkManager renders a bound network for NetworkManager.
func (n Network) NetworkManager() []File {
	files := n.Renames()
	for _, d := range n {
		// NetworkManager ignores a connection file that others can read.
		files = append(files, File{connectionDir + "bundler-" + d.ID + ".nmconnection", 0o600, n.connection(d)})
	}
	if text := n.devices(); text != "" {
		files = append(files, File{deviceConfig, 0o644, text})
	}
	return files
}

// devices returns the settings that NetworkManager takes for an interface, and not for a connection.
func (n Network) devices() string {
	var f ini
	// The first section that matches a port is used.
	for _, d := range slices.SortedStableFunc(slices.Values(n), func(a, b Device) int { return a.rank() - b.rank() }) {
		var specs []string
		for _, port := range d.Ports {
			specs = append(specs, "interface-name:"+port)
		}
		if d.Match.MAC != "" {
			specs = []string{"mac:" + d.Match.MAC}
		} else if d.name() != "" {
			specs = []string{"interface-name:" + d.name()}
		}
		if len(specs) == 0 {
			continue
		}
		f.section("device-bundler-" + d.ID)
		f.set("match-device", strings.Join(specs, ","))
		f.setIf(n.outlastsCarrier(d), "ignore-carrier", "yes")
		f.setIf(d.Kind == Ethernet, "allowed-connections", "except:uuid:"+strings.Join(n.rivals(d), ",except:uuid:"))
	}
	return f.String()
}

// rivals returns the UUIDs of the other connections that may match a port of d. Whatever their priority, NetworkManager
// gives them the port while d's own cannot start, as when its bond is not there yet, and never takes it back.
func (n Network) rivals(d Device) []string {
	uuids := []string{WiredUUID}
	for _, other := range n {
		if other.Kind == Ethernet && other.ID != d.ID && (other.rank() > d.rank() || other.match().several()) {
			uuids = append(uuids, other.UUID())
		}
	}
	return uuids
}

func (n Network) connection(d Device) string {
	var f ini
	m, owner := d.match(), n.owner(d)
	pattern := strings.ContainsAny(m.Name, "*?[")
	f.section("connection")
	f.set("id", "bundler-"+d.ID)
	f.set("uuid", d.UUID())
	f.set("type", d.Kind)
	f.setIf(m.Name != "" && !pattern, "interface-name", m.Name)
	f.set("autoconnect-priority", 100-d.rank())
	f.set("autoconnect-retries", 0)
	f.setIf(m.several(), "multi-connect", 3)
	f.setIf(len(d.Interfaces) > 0, "autoconnect-slaves", 1)
	if owner != nil {
		f.set("master", owner.ID)
		f.set("slave-type", owner.Kind)
	}

	f.section("match")
	f.setIf(pattern, "interface-name", m.Name+";")
	f.setIf(m.Driver != "", "driver", m.Driver+";")

	f.section("ethernet")
	f.setIf(m.MAC != "", "mac-address", m.MAC)
	f.setIf(d.MAC != "", "cloned-mac-address", d.MAC)
	f.setIf(n.mtu(d) != 0, "mtu", n.mtu(d))

	f.section(string(d.Kind))
	if link := n.Device(d.Link); link != nil {
		f.set("id", d.Tag)
		if link.Kind == Ethernet {
			f.set("parent", link.UUID())
		} else {
			f.set("parent", link.ID)
		}
	}
	for _, o := range d.Kind.Options() {
		value := d.Parameters[o.Key]
		if primary := n.Device(value); o.Key == Primary && primary != nil {
			value = cmp.Or(cmp.Or(primary.Ports...), primary.name())
		}
		f.setIf(value != "", o.keyFile, value)
		// The kernel has one counter for both, and NetworkManager wants them to agree.
		f.setIf(value != "" && o.Key == gratuitous, "num_unsol_na", value)
	}
	if owner == nil {
		family(&f, d, true)
		family(&f, d, false)
	}
	return f.String()
}

func method(d Device, v4 bool) string {
	switch {
	case !v4 && d.DHCP6 != nil && d.AcceptRA != nil && !*d.AcceptRA:
		return "dhcp"
	case d.static(v4) && !d.dynamic(v4):
		return "manual"
	case d.speaks(v4):
		return "auto"
	case !v4 && d.addressed() && !d.NoLinkLocal:
		return "link-local"
	}
	return "disabled"
}

// family writes the section ipv4 or ipv6.
func family(f *ini, d Device, v4 bool) {
	name, client := "ipv6", d.DHCP6
	if v4 {
		name, client = "ipv4", d.DHCP4
	}
	f.section(name)
	f.set("method", method(d, v4))
	if !d.speaks(v4) {
		return
	}
	var count int
	for _, address := range d.Addresses {
		if address.Addr().Is4() == v4 {
			count++
			f.set(fmt.Sprint("address", count), address)
		}
	}
	routes(f, d, v4)
	var servers string
	for _, server := range d.DNS {
		if server.Is4() == v4 {
			servers += server.String() + ";"
		}
	}
	f.setIf(servers != "", "dns", servers)
	f.setIf(len(d.Search) > 0, "dns-search", strings.Join(d.Search, ";")+";")
	// These come before the name servers of other connections, whose priority is 100.
	f.setIf(servers != "", "dns-priority", 50)
	if client == nil {
		f.setIf(d.dynamic(v4), "ra-timeout", forever)
		return
	}
	// A connection that gives up on DHCP goes down, and takes its members and VLANs with it.
	f.set("dhcp-timeout", forever)
	f.setIf(!v4, "ra-timeout", forever)
	f.setIf(v4 && d.DUID, "dhcp-client-id", "duid")
	f.setIf(v4 && !d.DUID, "dhcp-client-id", "mac")
	f.set("route-metric", client.metric())
	f.setIf(client.NoDNS, "ignore-auto-dns", true)
	// This covers the router from DHCP too. never-default would also drop a static default route.
	f.setIf(client.NoRoutes, "ignore-auto-routes", true)
}

func routes(f *ini, d Device, v4 bool) {
	var count int
	for _, route := range d.Routes {
		if route.To.Addr().Is4() != v4 {
			continue
		}
		count++
		// The metric is always given, since NetworkManager's default depends on the kind of device.
		key, via := fmt.Sprint("route", count), cmp.Or(route.Via, DefaultRoute(route.To.Addr()).To.Addr())
		f.set(key, fmt.Sprintf("%s,%s,%d", route.To, via, route.metric()))
		var options []string
		if route.OnLink && route.Via.IsValid() {
			options = append(options, "onlink=true")
		}
		if route.From.IsValid() {
			options = append(options, "src="+route.From.String())
		}
		f.setIf(options != nil, key+"_options", strings.Join(options, ","))
	}
}
