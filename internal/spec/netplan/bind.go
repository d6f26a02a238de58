package netplan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Port is a physical wired interface. Its MAC is its own, even while it is in a bond.
type Port struct{ Name, MAC, Driver string }

func (d Device) matches(p Port) bool {
	m := d.match()
	fits := func(pattern, text string) bool {
		ok, _ := path.Match(cmp.Or(pattern, "*"), text) // CheckText has refused a bad pattern
		return ok
	}
	// A port that has been given another MAC no longer shows its own.
	return d.Kind == Ethernet && (m.MAC == "" || m.MAC == p.MAC || d.MAC != "" && d.MAC == p.MAC) && fits(m.Name, p.Name) && fits(m.Driver, p.Driver)
}

// rank orders the devices that match one port. The lowest gets it: a MAC comes before a name, and that before a pattern.
func (d Device) rank() int {
	switch m := d.match(); {
	case d.Kind != Ethernet || m.MAC != "":
		return 0
	case m.several():
		return 2
	}
	return 1
}

// Bind returns the network as it is on a machine with these ports, and a warning for each choice that it had to make.
//
// A bond or a bridge gets the MAC of one of its ports: nodeMAC if that is among them, or else the first that the machine
// has. Left alone, one manager would make up a MAC that no DHCP server knows, and the other would take that of
// whichever port came up first.
func (n Network) Bind(ports []Port, nodeMAC string) (bound Network, warnings []string) {
	bound = slices.Clone(n)
	macs := map[string]string{}
	for _, p := range ports {
		var best *Device
		for i, d := range bound {
			if d.matches(p) && (best == nil || d.rank() < best.rank()) {
				best = &bound[i]
			}
		}
		if best != nil {
			best.Ports, macs[p.Name] = append(slices.Clone(best.Ports), p.Name), cmp.Or(best.MAC, p.MAC)
		}
	}
	for i, d := range bound {
		if len(d.Ports) > 1 && d.match().several() && (len(d.Addresses) > 0 || d.MAC != "" || len(n.vlansOn(d)) > 0) {
			port := d.Ports[max(0, slices.IndexFunc(d.Ports, func(name string) bool { return macs[name] == nodeMAC }))]
			warnings = append(warnings, fmt.Sprintf("the network's %s matches the ports %s, and can use only one, so it takes %s; match it by macaddress", d.ID, strings.Join(d.Ports, ", "), port))
			bound[i].Match, bound[i].Ports = Match{Name: port}, []string{port}
		}
	}
	given := slices.Clone(bound)
	for i, d := range given {
		if len(d.Interfaces) > 0 && d.MAC == "" {
			bound[i].MAC = given.inheritedMAC(d, macs, nodeMAC)
		}
	}
	return bound, warnings
}

// inheritedMAC returns "" if the machine has none of the device's ports, or if its MAC must follow the active port.
func (n Network) inheritedMAC(d Device, macs map[string]string, nodeMAC string) string {
	var found []string
	for _, below := range n.stack(d) {
		if below.Parameters[failOverMAC] == "active" {
			return ""
		} else if below.MAC != "" {
			return below.MAC
		}
		for _, port := range below.Ports {
			found = append(found, macs[port])
		}
	}
	if slices.Contains(found, nodeMAC) {
		return nodeMAC
	}
	return cmp.Or(found...)
}

// Unmatched returns the Ethernet devices of a bound network that have no port, but for those that are optional or unused.
func (n Network) Unmatched() Network {
	return slices.DeleteFunc(slices.Clone(n), func(d Device) bool {
		used := d.addressed() || n.owner(d) != nil || len(n.vlansOn(d)) > 0
		return d.Kind != Ethernet || d.Optional || !used || len(d.Ports) > 0
	})
}

// Stranded returns a device of a bound network that needs an address and has none of its ports, or nil.
func (n Network) Stranded() *Device {
	return n.find(func(d Device) bool {
		stack := n.stack(d)
		return d.addressed() && !d.Optional && len(stack.Unmatched()) > 0 && stack.find(func(below Device) bool { return len(below.Ports) > 0 }) == nil
	})
}
