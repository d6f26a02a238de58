package netplan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Fault is one thing that is wrong with a network.
type Fault struct {
	// Keys lead to the value in netplan's YAML. An index stands for an item of a list.
	Keys    []string
	Message string
}

func (f Fault) Error() string { return fmt.Sprintf("%.200q: %s", strings.Join(f.Keys, "."), f.Message) }

type checker struct {
	Network
	faults []Fault
}

// fail records a fault at keys below the device, which are separated by spaces.
func (c *checker) fail(d Device, keys, format string, args ...any) {
	c.faults = append(c.faults, Fault{append([]string{d.Kind.Section(), d.ID}, strings.Fields(keys)...), fmt.Sprintf(format, args...)})
}

// Check returns what is wrong with the whole network of one node. It stops after the first stage that finds a fault,
// since those of later stages may only follow from it.
func (n Network) Check() []Fault {
	if len(n) > MaxDevices {
		return []Fault{{Message: fmt.Sprintf("the network has %d devices, and the limit is %d", len(n), MaxDevices)}}
	}
	c := &checker{Network: n}
	for _, stage := range [][]func(Device){
		{c.text}, {c.identity, c.links}, {c.members, c.parameters, c.sizes, c.addressing, c.routes},
	} {
		for _, d := range n {
			for _, check := range stage {
				check(d)
			}
		}
		if len(c.faults) > 0 {
			break
		}
	}
	return c.faults
}

// before returns the devices that precede d, so that a conflict between two is reported once.
func (c *checker) before(d Device) Network {
	return c.Network[:slices.IndexFunc(c.Network, func(other Device) bool { return other.ID == d.ID && other.Kind == d.Kind })]
}

// identity refuses two devices that are one interface.
func (c *checker) identity(d Device) {
	for _, other := range c.before(d) {
		ports := d.Kind == Ethernet && other.Kind == Ethernet
		switch {
		case other.ID == d.ID:
			c.fail(d, "", "%s has an entry of this name too; rename one", other.Kind.Section())
		case ports && (d.match() == other.match() || d.Match.MAC != "" && d.Match.MAC == other.Match.MAC):
			c.fail(d, "match", "%s matches the same port; describe each port once", other.ID)
		case d.name() != "" && d.name() == other.name():
			c.fail(d, "", "%s is the interface %s too; each needs a name of its own", other.ID, d.name())
		case d.Kind == VLAN && other.Kind == VLAN && d.Link == other.Link && d.Tag == other.Tag:
			c.fail(d, "id", "%s is VLAN %d on %s already; join the two entries", other.ID, d.Tag, d.Link)
		}
	}
	if d.SetName != "" && (d.Match.MAC == "" || d.Match.Name != "") {
		c.fail(d, "set-name", "only a port that is matched by macaddress, and not by name, can be renamed; match it so, or remove this")
	}
}

// links checks what a device says about the devices below it.
func (c *checker) links(d Device) {
	switch {
	case d.Kind == VLAN && d.Tag == 0:
		c.fail(d, "id", "missing; give the VLAN's number")
	case d.Kind == VLAN && d.Link == "":
		c.fail(d, "link", "missing; name the device that carries the VLAN")
	case d.Kind == Bond && len(d.Interfaces) == 0:
		c.fail(d, "interfaces", "missing; list the bond's ports")
	}
	for i, id := range d.lower() {
		keys := fmt.Sprint("interfaces ", i)
		if d.Kind == VLAN {
			keys = "link"
		}
		below := c.Device(id)
		if below == nil {
			c.fail(d, keys, "the network has no device %.40q; correct the name, or add it to ethernets", id)
			continue
		}
		switch owner := c.owner(*below); {
		case c.stack(*below).Device(d.ID) != nil:
			c.fail(d, keys, "%s would be made from itself, by way of %s; break the cycle", d.ID, id)
		case d.Kind == VLAN && owner != nil && owner.Kind == Bond:
			c.fail(d, keys, "%s is a member of %s, which takes all its traffic; put the VLAN on %[2]s", id, owner.ID)
		case d.Kind == VLAN:
		case owner.ID != d.ID:
			c.fail(d, keys, "%s is a member of %s already, and can be in only one bond or bridge", id, owner.ID)
		case slices.Index(d.Interfaces, id) < i:
			c.fail(d, keys, "%s is listed twice; name the other port", id)
		case d.Kind == Bond && below.Kind != Ethernet:
			c.fail(d, keys, "%s is a %s, and a bond takes only ethernets", id, below.Kind)
		case below.Kind == Bridge:
			c.fail(d, keys, "%s is a bridge, which cannot be a member of another; list its members here", id)
		}
	}
}

// members refuses settings that have no effect on a member of a bond or a bridge.
func (c *checker) members(d Device) {
	owner := c.owner(d)
	if owner == nil {
		return
	}
	for key, set := range map[string]bool{
		"addresses": len(d.Addresses) > 0, "dhcp4": d.DHCP4 != nil, "dhcp6": d.DHCP6 != nil, "accept-ra": d.DHCP6 == nil && d.dynamic(false),
		"routes": len(d.Routes) > 0, "nameservers": len(d.DNS)+len(d.Search) > 0, "macaddress": d.MAC != "" && owner.Kind == Bond,
	} {
		if set {
			c.fail(d, key, "%s is a member of %s, where this has no effect; move it to %[2]s", d.ID, owner.ID)
		}
	}
}

func (c *checker) parameters(d Device) {
	fail := func(key, format string, args ...any) { c.fail(d, "parameters "+key, format, args...) }
	mode := d.Parameters[Mode]
	for _, o := range d.Kind.Options() {
		if d.on(o.Key) && o.modes != nil && !slices.Contains(o.modes, mode) {
			fail(o.Key, "this does not work in the mode %s; remove it, or use the mode %s", mode, strings.Join(o.modes, " or "))
		}
	}
	if delay := d.Parameters[forwardDelay]; delay == "1" || delay == "0" && d.Parameters[STP] == "true" {
		fail(forwardDelay, "give at least 2 seconds, or else 0 with stp: false")
	}
	if d.Kind != Bond {
		return
	}
	switch mii, arp := d.on(MIIInterval), d.on(ARPInterval); {
	case mii && arp:
		fail(ARPInterval, "a bond checks its links or sends ARP probes, not both; remove this or %s", MIIInterval)
	case !mii && !arp:
		fail(MIIInterval, "a bond that does not watch its links never fails over; remove this to get 100 ms, or set %s", ARPInterval)
	case arp && !d.on(ARPTargets):
		fail(ARPInterval, "the probes need an address; add %s", ARPTargets)
	case mii && d.on(ARPTargets):
		fail(ARPTargets, "no probes are sent without %s; add that, or remove this", ARPInterval)
	case mii && cmp.Or(d.Parameters["arp-validate"], "none") != "none":
		fail("arp-validate", "no probes are sent without %s; add that, or remove this", ARPInterval)
	case arp && (d.on("up-delay") || d.on("down-delay")):
		fail(ARPInterval, "up-delay and down-delay work only with %s; remove them, or this", MIIInterval)
	}
	if primary := d.Parameters[Primary]; primary != "" && !slices.Contains(d.Interfaces, primary) {
		fail(Primary, "%s is not among the bond's interfaces; choose %s", primary, strings.Join(d.Interfaces, " or "))
	}
}

const (
	defaultMTU = 1500
	ipv6MTU    = 1280
)

// carries returns the largest packet that a device passes.
func (c *checker) carries(d Device) int {
	if d.MTU != 0 || d.Kind == Bond || len(d.lower()) == 0 {
		return cmp.Or(d.MTU, defaultMTU)
	}
	var sizes []int
	for _, id := range d.lower() {
		sizes = append(sizes, c.carries(*c.Device(id)))
	}
	return slices.Min(sizes)
}

func (c *checker) sizes(d Device) {
	for _, id := range d.lower() {
		switch below := *c.Device(id); {
		case d.Kind == Bond && below.MTU != 0 && below.MTU != c.carries(d):
			c.fail(below, "mtu", "%s gives its members its own MTU, which is %d; set the same mtu there, or remove this", d.ID, c.carries(d))
		case d.Kind != Bond && d.MTU > c.carries(below):
			c.fail(d, "mtu", "%s has an MTU of %d, so it would drop larger packets; raise its mtu, or lower this", id, c.carries(below))
		}
	}
	if d.MTU != 0 && d.MTU < ipv6MTU && (d.static(false) || d.dynamic(false)) {
		c.fail(d, "mtu", "IPv6 needs an MTU of at least %d", ipv6MTU)
	}
}
