package netplan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// String gives every setting of the device on one line, in netplan's words.
func (d Device) String() string {
	facts := []string{string(d.Kind)}
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			facts = append(facts, fmt.Sprintf(format, args...))
		}
	}
	add(d.Match.MAC != "", "match %s", d.Match.MAC)
	add(d.Match.Name != "", "match name %s", d.Match.Name)
	add(d.Match.Driver != "", "match driver %s", d.Match.Driver)
	add(d.SetName != "", "set-name %s", d.SetName)
	add(len(d.Interfaces) > 0, "interfaces %s", strings.Join(d.Interfaces, " "))
	add(d.Link != "" || d.Tag != 0, "id %d on %s", d.Tag, d.Link)
	for _, key := range slices.Sorted(maps.Keys(d.Parameters)) {
		add(true, "%s %s", key, d.Parameters[key])
	}
	add(d.MAC != "", "macaddress %s", d.MAC)
	add(d.MTU != 0, "mtu %d", d.MTU)
	add(d.Optional, "optional")
	add(d.DHCP4 != nil, "dhcp4%s", d.DHCP4.overrides())
	add(d.DHCP6 != nil, "dhcp6%s", d.DHCP6.overrides())
	add(d.DUID, "dhcp-identifier duid")
	add(d.AcceptRA != nil, "accept-ra %t", d.AcceptRA != nil && *d.AcceptRA)
	add(d.NoLinkLocal, "no link-local")
	for _, address := range d.Addresses {
		add(true, "%s", address)
	}
	for _, route := range d.Routes {
		add(true, "route %s", route)
	}
	for _, server := range d.DNS {
		add(true, "name server %s", server)
	}
	add(len(d.Search) > 0, "search %s", strings.Join(d.Search, " "))
	return strings.Join(facts, ", ")
}

func (c *DHCP) overrides() (text string) {
	if c == nil {
		return ""
	}
	if c.Metric != nil {
		text += fmt.Sprint(" metric ", *c.Metric)
	}
	if c.NoDNS {
		text += " without DNS"
	}
	if c.NoRoutes {
		text += " without routes"
	}
	return text
}

func (r Route) String() string {
	text := r.To.String()
	if r.Via.IsValid() {
		text += " via " + r.Via.String()
	}
	if r.From.IsValid() {
		text += " from " + r.From.String()
	}
	if r.Metric != 0 {
		text += fmt.Sprint(" metric ", r.Metric)
	}
	if r.OnLink {
		text += " on-link"
	}
	return text
}
