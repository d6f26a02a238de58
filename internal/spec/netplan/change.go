package netplan

import (
	"cmp"
	"slices"
)

// Obsolete returns the virtual interfaces of a running network that must be deleted on the way to next, because next
// lacks them, or because they have a setting that is made only with the interface. Each comes before those below it.
func (n Network) Obsolete(next Network) (names []string) {
	differs := func(old Device) bool {
		d := next.Device(old.ID)
		return old.Kind != Ethernet && (d == nil || d.Link != old.Link || netdev(*d) != netdev(old) || n.mtu(old) != 0 && next.mtu(*d) == 0)
	}
	moved := func(old Device) bool {
		link, now := n.Device(old.Link), next.Device(old.Link)
		return link != nil && now != nil && !slices.Equal(link.Ports, now.Ports)
	}
	for _, old := range slices.Backward(n.bottomUp()) {
		if differs(old) || moved(old) {
			names = append(names, old.ID)
		}
	}
	return names
}

// bottomUp returns the devices with each after those that it is made from.
func (n Network) bottomUp() Network {
	return slices.SortedStableFunc(slices.Values(n), func(a, b Device) int { return cmp.Compare(len(n.stack(a)), len(n.stack(b))) })
}

// Reconnected returns the devices of next whose connections NetworkManager must bring up, in that order: those that are
// new or differ from the running network's, and those that lose an Obsolete interface below them.
func (n Network) Reconnected(next Network) Network {
	obsolete := n.Obsolete(next)
	changed := slices.DeleteFunc(next.bottomUp(), func(d Device) bool {
		old := n.Device(d.ID)
		cut := next.stack(d).find(func(below Device) bool { return slices.Contains(obsolete, below.ID) }) != nil
		return !cut && old != nil && n.connection(*old) == next.connection(d)
	})
	// Bringing up a bond or a bridge restarts its members, and a VLAN needs its link.
	order := []Kind{Bridge, Bond, Ethernet, VLAN}
	slices.SortStableFunc(changed, func(a, b Device) int { return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)) })
	return changed
}
