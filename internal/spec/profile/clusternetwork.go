package profile

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/netplan"
)

// layeredNetwork is cluster.network with one node's own laid over it.
type layeredNetwork struct {
	netplan.Network
	shared, own value
	// merged reports nothing, since each layer reports its own mistakes. readable means that there are none.
	merged   value
	readable bool
	// node is "" for the machines that cluster.nodes does not list.
	node string
}

func layNetworks(shared, own value, node string) layeredNetwork {
	var unheard yamldoc.Report
	format := netplanShape("")
	l := layeredNetwork{shared: shared, own: own, merged: format.Overlay(shared, own, &unheard), node: node}
	format.Check(l.merged)
	l.Network = readNetplan(l.merged)
	l.readable = unheard.Err() == nil
	return l
}

// readNetworks gives each node its whole network, and the inventory that of a machine which it does not list.
func (p *Profile) readNetworks(cluster value, items []value, inv *inventory.Inventory, taken distinct) {
	shared := cluster.Get("network")
	inv.Network = readNetplan(shared)
	for i, item := range items {
		node := &inv.Nodes[i]
		readNetplan(item.Get("network"))
		l := layNetworks(shared, item.Get("network"), node.Name)
		l.Network = l.WithBothFamilies(node.Addresses())
		node.Network = l.Network
		// Sites may complete a network, and each is checked with its own.
		if !p.HasSites() && l.readable && l.check(p) {
			l.claim(node, taken)
			l.fit(item, node)
		}
	}
	if p.HasSites() {
		return
	}
	l := layNetworks(shared, value{}, "")
	personal := l.personal()
	switch {
	case len(items) > 0:
		// The listed nodes may each complete the shared part. A machine that is not listed then keeps plain DHCP.
		if !l.readable || len(personal) > 0 || len(l.Check()) > 0 || !l.Connects() {
			inv.Network = nil
		}
	case l.readable && l.check(p) && (inv.Server != "" || p.RKE2.Config["server"].Text() != ""):
		for _, each := range personal {
			l.errorf(each.keys, "every machine that joins would have the %s %s; list the nodes in cluster.nodes, and give each its own there", each.what, each.text)
		}
	}
}

// check reports what is wrong with the network as a whole, and returns false if it is empty or has a fault.
func (l layeredNetwork) check(p *Profile) bool {
	faults := l.Check()
	for _, fault := range faults {
		l.errorf(fault.Keys, "%s", fault.Message)
	}
	for _, kind := range netplan.Kinds() {
		for id, entry := range l.merged.Get(kind.Section()).Pairs() {
			if match := entry.Get("match"); match.IsMap() && l.Device(id.Raw()).Match == (netplan.Match{}) {
				l.errorf([]string{kind.Section(), id.Raw(), "match"}, "this names no port; give its macaddress, name or driver")
			}
		}
	}
	for _, d := range l.Network {
		for i, address := range d.Addresses {
			checkOutside(l.at(keysTo(d, "addresses", strconv.Itoa(i))), address.Addr(), p.Network)
		}
		if len(d.DNS)+len(d.Search) > 0 && p.OS != nil && len(p.OS.DNS) > 0 {
			l.errorf(keysTo(d, "nameservers"), "os.dns fixes resolv.conf for every node, so these would not be used; remove one of the two")
		}
		if mode := keysTo(d, "parameters", netplan.Mode); d.Kind == netplan.Bond && !follow(l.merged, mode).IsSet() {
			l.at(mode).Warnf("the default, balance-rr, needs a switch that is set up for it; active-backup works with any")
		}
	}
	if len(l.Network) > 0 && len(faults) == 0 && !l.Connects() {
		l.errorf(nil, "no device that has a port gets an address; give one of them addresses, or dhcp4: true")
	}
	return len(l.Network) > 0 && len(faults) == 0
}

// personalValue is a value that only one machine can have.
type personalValue struct {
	what, text string
	keys       []string
}

func (l layeredNetwork) personal() (all []personalValue) {
	for _, d := range l.Network {
		if d.Match.MAC != "" {
			all = append(all, personalValue{"MAC", d.Match.MAC, keysTo(d, "match", "macaddress")})
		}
		if l.Isolated(d) {
			continue
		}
		if d.MAC != "" {
			all = append(all, personalValue{"MAC", d.MAC, keysTo(d, "macaddress")})
		}
		for i, address := range d.Addresses {
			all = append(all, personalValue{"address", address.Addr().String(), keysTo(d, "addresses", strconv.Itoa(i))})
		}
	}
	return all
}

// claim refuses an address or a MAC that another node has. A node with no mac is known by that of its first port,
// and by that of an optional one only if it has no other.
func (l layeredNetwork) claim(node *inventory.Node, taken distinct) {
	own := append(node.IPs(), node.MAC)
	for _, address := range node.Addresses() {
		own = append(own, address.Addr().String())
	}
	for _, each := range l.personal() {
		at := l.at(each.keys)
		if first, used := taken[each.what+each.text]; used && first == at.At() {
			at.Errorf("more than one node would have the %s %s; give each its own, in its entry of cluster.nodes", each.what, each.text)
		} else if !slices.Contains(own, each.text) {
			taken.claim(at, each.what, each.text)
		}
		own = append(own, each.text)
	}
	for _, optional := range []bool{false, true} {
		for _, d := range l.Network {
			if node.MAC == "" && d.Optional == optional {
				node.MAC = d.Match.MAC
			}
		}
	}
}

// fit checks the node's other keys against its network, and adds the route for its gateway.
func (l layeredNetwork) fit(item value, node *inventory.Node) {
	check := func(at value, ip netip.Addr) {
		if err := l.CheckNodeIP(ip); ip.IsValid() && err != nil {
			at.Errorf("%v", err)
		}
	}
	for _, address := range item.Get("address").Items() {
		check(address, nodeAddress(address).Addr())
	}
	for _, key := range []string{"node-ip", "node-ip+"} {
		for _, text := range node.Config[key].Fields() {
			ip, _ := netip.ParseAddr(text) // checkNodeIP has reported a wrong one
			check(item.Get("config").Get(key), ip)
		}
	}
	if node.Gateway.IsValid() {
		var err error
		if node.Network, err = l.WithGateway(node.Gateway, node.Addresses()); err != nil {
			item.Get("gateway").Errorf("%v", err)
		}
	}
}

func keysTo(d netplan.Device, keys ...string) []string {
	return append([]string{d.Kind.Section(), d.ID}, keys...)
}

// follow returns the value to which keys lead, which may be absent. A number is an index, unless a map has it as a key.
func follow(v value, keys []string) value {
	for _, key := range keys {
		if i, err := strconv.Atoi(key); err == nil && !v.Has(key) && i >= 0 && i < len(v.Items()) {
			v = v.Items()[i]
		} else {
			v = v.Get(key)
		}
	}
	return v
}

// at returns the value to which keys lead, in the layer that has the most of them. Of two alike, that is the node's.
func (l layeredNetwork) at(keys []string) value {
	if len(keys) > 2 && keys[2] == "routes" {
		// A route past the end of the list was written as gateway4 or gateway6.
		device, index := follow(l.merged, keys[:2]), 0
		if len(keys) > 3 {
			index, _ = strconv.Atoi(keys[3])
		}
		if index -= len(device.Get("routes").Items()); index >= 0 && index < len(gatewayKeys(device)) {
			keys = []string{keys[0], keys[1], gatewayKeys(device)[index]}
		}
	}
	for depth := len(keys); depth >= 0; depth-- {
		for _, layer := range []value{l.own, l.shared} {
			if follow(layer, keys[:depth]).IsSet() {
				return follow(layer, keys)
			}
		}
	}
	return l.shared
}

// errorf names the node, since the line may be one that all nodes share.
func (l layeredNetwork) errorf(keys []string, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if l.node != "" {
		message = "for node " + l.node + ": " + message
	}
	l.at(keys).Errorf("%s", message)
}
