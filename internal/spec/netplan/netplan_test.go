package netplan

import (
	"math/rand/v2"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"
)

const macA, macB, macC = "52:54:00:00:00:0a", "52:54:00:00:00:0b", "52:54:00:00:00:0c"

var threePorts = []Port{{"eno1", macA, "igb"}, {"eno2", macB, "igb"}, {"usb0", macC, "cdc_ether"}}

func bonded() Network {
	return Network{
		{ID: "a", Kind: Ethernet, Match: Match{MAC: macA}}, {ID: "b", Kind: Ethernet, Match: Match{MAC: macB}},
		{ID: "bond0", Kind: Bond, Interfaces: []string{"b", "a"}, Parameters: Bond.WithDefaults(map[string]string{Mode: "active-backup", Primary: "a"})},
		{ID: "br0", Kind: Bridge, Interfaces: []string{"site"}, Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.10/24")}},
		{ID: "site", Kind: VLAN, Link: "bond0", Tag: 40},
	}
}

func bind(n Network, ports []Port) Network {
	bound, _ := n.Bind(ports, "")
	return bound
}

func wantText(t *testing.T, files []File, name string, parts ...string) {
	t.Helper()
	i := slices.IndexFunc(files, func(f File) bool { return path.Base(f.Path) == name })
	if i < 0 {
		t.Fatalf("there is no %s", name)
	}
	for _, part := range parts {
		if !strings.Contains(files[i].Text, part) {
			t.Errorf("%s lacks %q:\n%s", name, part, files[i].Text)
		}
	}
}

func TestABondAndItsBridgeHaveTheMACOfOneOfTheirPorts(t *testing.T) {
	for name, c := range map[string]struct {
		ports      []Port
		node, want string
		edit       func(bond *Device)
	}{
		"the first that is listed":   {ports: threePorts, want: macB},
		"the node's":                 {ports: threePorts, node: macA, want: macA},
		"not that of another port":   {ports: threePorts, node: macC, want: macB},
		"not that of a missing card": {ports: threePorts[:1], node: macB, want: macA},
		"the bond's own":             {ports: threePorts, node: macA, want: "02:00:00:00:00:01", edit: func(d *Device) { d.MAC = "02:00:00:00:00:01" }},
		"none that is fixed":         {ports: threePorts, edit: func(d *Device) { d.Parameters[failOverMAC] = "active" }},
	} {
		n := bonded()
		if c.edit != nil {
			c.edit(n.Device("bond0"))
		}
		bound, _ := n.Bind(c.ports, c.node)
		if bond, bridge := bound.Device("bond0").MAC, bound.Device("br0").MAC; bond != c.want || bridge != c.want {
			t.Errorf("%s: the bond has %q and the bridge %q, want %q", name, bond, bridge, c.want)
		}
	}
}

func TestAPortGoesToTheDeviceThatNamesItMostExactly(t *testing.T) {
	n := Network{{ID: "all", Kind: Ethernet, Match: Match{Name: "*"}}, {ID: "eno1", Kind: Ethernet}, {ID: "z", Kind: Ethernet, Match: Match{MAC: macB}}}
	bound := bind(n, threePorts)
	for id, want := range map[string]string{"all": "usb0", "eno1": "eno1", "z": "eno2"} {
		if got := bound.Device(id).Ports; !slices.Equal(got, []string{want}) {
			t.Errorf("%s has %v, want %s", id, got, want)
		}
	}
	wantText(t, bound.Networkd(), "10-bundler-z.network", "PermanentMACAddress="+macB)
	wantText(t, bound.Networkd(), "12-bundler-all.network", "Name=*\nType=ether\nKind=!*\n")
	wantText(t, bound.NetworkManager(), "bundler-all.nmconnection", "autoconnect-priority=98\n", "multi-connect=3\n")
}

func TestAStaticAddressGoesOnOnlyOneOfThePortsThatMatch(t *testing.T) {
	n := Network{{ID: "up", Kind: Ethernet, Match: Match{Driver: "ig?"}, Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.10/24")}}}
	bound, warnings := n.Bind(threePorts, macB)
	wantText(t, bound.Networkd(), "11-bundler-up.network", "[Match]\nName=eno2\n")
	if len(warnings) != 1 || !strings.Contains(warnings[0], "eno1, eno2") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestANodeIsStrandedOnlyWithoutAnyOfItsPorts(t *testing.T) {
	if d := bind(bonded(), threePorts[1:]).Stranded(); d != nil {
		t.Errorf("with one port of two, %s is stranded", d.ID)
	}
	if d := bind(bonded(), threePorts[2:]).Stranded(); d == nil || d.ID != "br0" {
		t.Errorf("with neither port, %v is stranded", d)
	}
}

func TestOnlyAPortThatIsUsedIsMissed(t *testing.T) {
	n := append(bonded(), Device{ID: "rest", Kind: Ethernet, Match: Match{Name: "e*"}}, Device{ID: "usb1", Kind: Ethernet, DHCP4: &DHCP{}, Optional: true})
	if missed := bind(n, threePorts[1:]).Unmatched(); len(missed) != 1 || missed[0].ID != "a" {
		t.Errorf("these are missed: %v", missed)
	}
}

func TestAChangeDisturbsOnlyWhatItMust(t *testing.T) {
	for _, c := range []struct {
		edit                 func(Network) Network
		deleted, reconnected string
	}{
		{func(n Network) Network { return n }, "", ""},
		{func(n Network) Network { n.Device("br0").Addresses = nil; return n }, "", "br0"},
		{func(n Network) Network { n.Device("bond0").MTU = 9000; return n }, "", "bond0 site"},
		{func(n Network) Network { n.Device("site").Tag = 41; return n }, "site", "br0 site"},
		{func(n Network) Network { n.Device("bond0").Parameters[MIIInterval] = "50"; return n }, "bond0", "br0 bond0 site"},
		{func(n Network) Network { return n[:2] }, "br0 site bond0", "a b"},
	} {
		last, next := bind(bonded(), threePorts), bind(c.edit(bonded()), threePorts)
		var reconnected []string
		for _, d := range last.Reconnected(next) {
			reconnected = append(reconnected, d.ID)
		}
		if deleted := last.Obsolete(next); strings.Join(deleted, " ") != c.deleted || strings.Join(reconnected, " ") != c.reconnected {
			t.Errorf("%q are deleted and %q reconnected, want %q and %q", deleted, reconnected, c.deleted, c.reconnected)
		}
	}
}

func TestNetworkManagerKeepsDHCPOffABondsMembers(t *testing.T) {
	files := bind(bonded(), threePorts).NetworkManager()
	wantText(t, files, "80-bundler-node.conf", "match-device=mac:"+macA+"\nallowed-connections=except:uuid:"+WiredUUID)
	wantText(t, files, "bundler-bond0.nmconnection", "primary=eno1\n", "[ipv4]\nmethod=disabled\n\n[ipv6]\nmethod=disabled\n")
}

func TestAPlainDualStackNodeGetsBothAddresses(t *testing.T) {
	n := Static(macA, []netip.Prefix{netip.MustParsePrefix("192.0.2.10/24"), netip.MustParsePrefix("2001:db8::10/64")}, netip.MustParseAddr("2001:db8::1"))
	wantText(t, n.Networkd(), "10-bundler-node.network", "\nMACAddress="+macA, "Address=192.0.2.10/24\nAddress=2001:db8::10/64\nConfigureWithoutCarrier=yes\n",
		"Destination=::/0\nGateway=2001:db8::1\nGatewayOnLink=yes\n")
	wantText(t, n.NetworkManager(), "bundler-node.nmconnection",
		"[ipv4]\nmethod=manual\naddress1=192.0.2.10/24\n\n[ipv6]\nmethod=manual\naddress1=2001:db8::10/64\nroute1=::/0,2001:db8::1,1024\nroute1_options=onlink=true\n")
	wantText(t, n.NetworkManager(), "80-bundler-node.conf", "ignore-carrier=yes")
}

func TestTextThatCouldBecomeASettingOrAPathIsRefused(t *testing.T) {
	for _, text := range []string{"a\nDHCP=yes", "../a", "a;b", "-a", "a b"} {
		for field, edit := range map[string]func(*Device){
			"id": func(d *Device) { d.ID = text }, "kind": func(d *Device) { d.Kind = Kind(text) }, "set-name": func(d *Device) { d.SetName = text },
			"name": func(d *Device) { d.Match.Name = text }, "driver": func(d *Device) { d.Match.Driver = text },
			"match": func(d *Device) { d.Match.MAC = text }, "mac": func(d *Device) { d.MAC = text },
			"search": func(d *Device) { d.Search = []string{text} }, "parameter": func(d *Device) { d.Parameters[Mode] = "\n" + text },
			"zone": func(d *Device) { d.DNS = []netip.Addr{netip.MustParseAddr("fe80::1").WithZone(text)} },
		} {
			n := bonded()
			if edit(n.Device("bond0")); n.CheckText() == nil {
				t.Errorf("%q passes as the %s", text, field)
			}
		}
	}
}

// TestAnyGraphOfDevicesIsRefusedOrRendered joins devices at random, and so makes cycles and dangling links.
func TestAnyGraphOfDevicesIsRefusedOrRendered(t *testing.T) {
	random, ids, passed := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "c", "d", "missing"}, 0
	for range 3000 {
		var n Network
		for i, id := range ids[:4] {
			d := Device{ID: id, Kind: Kinds()[max(0, random.IntN(6)-2)]}
			d.Parameters = d.Kind.WithDefaults(nil)
			if other := ids[random.IntN(len(ids))]; d.Kind == VLAN {
				d.Link, d.Tag = other, i+1
			} else if d.Kind != Ethernet {
				d.Interfaces = []string{other}
			}
			n = append(n, d)
		}
		bound := bind(n, []Port{{Name: "a", MAC: macA}})
		files := slices.Concat(bound.Networkd(), bound.NetworkManager())
		for _, file := range files {
			if !slices.ContainsFunc(Patterns(), func(pattern string) bool { ok, _ := path.Match(pattern, file.Path); return ok }) {
				t.Fatalf("%s would never be removed", file.Path)
			}
		}
		if len(n.Check()) > 0 {
			continue
		}
		passed++
		order := n.bottomUp()
		for i, d := range order {
			wantText(t, files, path.Base(networkdPath(d, "network")), "Name="+d.ID)
			if n.Isolated(d) || slices.ContainsFunc(d.lower(), func(id string) bool { return order[:i].Device(id) == nil }) {
				t.Fatalf("%s cannot be made in %v", d.ID, order)
			}
		}
	}
	if passed < 100 || passed > 2900 {
		t.Errorf("%d networks passed", passed)
	}
}

func TestNetworkManagerKeepsEachPortFromTheOtherDevicesThatMatchIt(t *testing.T) {
	t.Parallel()
	const mac = "52:54:00:00:00:01"
	pattern, named := Device{ID: "any", Kind: Ethernet, Match: Match{Driver: "igb"}}, Device{ID: "eno1", Kind: Ethernet}
	member := Device{ID: "member", Kind: Ethernet, Match: Match{MAC: mac}}
	bound, _ := Network{pattern, named, member}.Bind([]Port{{"eno1", mac, "igb"}, {"eno2", "52:54:00:00:00:02", "igb"}}, "")
	const wired = "allowed-connections=except:uuid:" + WiredUUID
	want := "[device-bundler-member]\nmatch-device=mac:" + mac + "\n" + wired + ",except:uuid:" + pattern.UUID() + ",except:uuid:" + named.UUID() + "\n\n" +
		"[device-bundler-eno1]\nmatch-device=interface-name:eno1\n" + wired + ",except:uuid:" + pattern.UUID() + "\n\n" +
		"[device-bundler-any]\nmatch-device=interface-name:eno2\n" + wired + "\n"
	if got := bound.devices(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
