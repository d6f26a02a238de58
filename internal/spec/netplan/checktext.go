package netplan

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxName is the kernel's limit on the name of an interface.
const maxName = 15

var (
	idPattern     = regexp.MustCompile(`^\w[-.\w]{0,63}$`)
	globPattern   = regexp.MustCompile(`^[*?\[\w][-.*?\[\]\w]{0,63}$`)
	macPattern    = regexp.MustCompile(`^([\da-f]{2}(:[\da-f]{2}){5})?$`)
	valuePattern  = regexp.MustCompile(`^[-+.,\w]+$`)
	domainPattern = regexp.MustCompile(`^\w[-\w]{0,62}(\.\w[-\w]{0,62})*\.?$`)
	// reservedName matches the names that the kernel keeps for itself, and those of the interfaces that RKE2's host
	// units and the CNIs make, which no network manager may touch.
	reservedName = regexp.MustCompile(`^(lo|all|default|bonding_masters|bundler\d+|\d+|(cali|cilium|cni|flannel|lxc|tunl|veth).*|.*\.cali(co)?)$`)
)

// CheckText refuses a network whose text could not go into a file's name, a setting or a command as it is.
func (n Network) CheckText() error {
	c := &checker{Network: n}
	for _, d := range n {
		c.text(d)
	}
	if len(c.faults) > 0 {
		return c.faults[0]
	}
	return nil
}

func (c *checker) text(d Device) {
	switch {
	case !slices.Contains(Kinds(), d.Kind):
		c.fail(d, "", "this is not a kind of device")
	case d.Match == Match{}:
		c.interfaceName(d, "", d.ID)
	case !idPattern.MatchString(d.ID):
		c.fail(d, "", "%.80q cannot name a device; use up to 64 letters, digits, -, _ or .", d.ID)
	}
	if d.SetName != "" {
		c.interfaceName(d, "set-name", d.SetName)
	}
	for key, pattern := range map[string]string{"name": d.Match.Name, "driver": d.Match.Driver} {
		if _, err := path.Match(pattern, ""); pattern != "" && (err != nil || !globPattern.MatchString(pattern)) {
			c.fail(d, "match "+key, "%.80q is not a name or a pattern; use letters, digits, -, _ or ., with *, ? or [0-3] for what varies", pattern)
		} else if key == "name" && pattern != "" && !strings.ContainsAny(pattern, "*?[") {
			c.interfaceName(d, "match name", pattern)
		}
	}
	if !macPattern.MatchString(d.MAC) || !macPattern.MatchString(d.Match.MAC) {
		c.fail(d, "", "a MAC address is not six pairs of hex digits")
	}
	for _, key := range slices.Sorted(maps.Keys(d.Parameters)) {
		if !valuePattern.MatchString(d.Parameters[key]) || !slices.ContainsFunc(d.Kind.Options(), func(o Option) bool { return o.Key == key }) {
			c.fail(d, "parameters "+key, "%.80q is not a value of a known parameter", d.Parameters[key])
		}
	}
	for _, domain := range d.Search {
		if len(domain) > 253 || !domainPattern.MatchString(domain) {
			c.fail(d, "nameservers search", "%.80q is not a domain such as example.com", domain)
		}
	}
	// The zone of an IPv6 address can be any text.
	addresses := slices.Clone(d.DNS)
	for _, route := range d.Routes {
		addresses = append(addresses, route.Via, route.From)
	}
	for _, address := range addresses {
		if address.Zone() != "" {
			c.fail(d, "", "an address has a zone; remove the %% and what follows it")
		}
	}
}

func (c *checker) interfaceName(d Device, keys, name string) {
	switch {
	case !idPattern.MatchString(name):
		c.fail(d, keys, "%.80q cannot name an interface; use letters, digits, -, _ or ., and put a pattern in match.name", name)
	case len(name) > maxName:
		c.fail(d, keys, "%s has %d bytes, and the name of an interface can have %d; shorten it", name, len(name), maxName)
	case reservedName.MatchString(name):
		c.fail(d, keys, "the name %s is kept for the system or the pod network; choose another", name)
	}
}
