package profile_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/netplan"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// withNetwork puts cluster.network on line 5, and the rest of the entries of the nodes a, b and so on from line 8.
func withNetwork(shared string, nodes ...string) string {
	text := minimal + "cluster:\n  network: {" + shared + "}\n  server: rke2.example.com\n  nodes:\n"
	for i, node := range nodes {
		text += "    - {name: " + string(rune('a'+i)) + ", role: agent, " + node + "}\n"
	}
	return text
}

func wantNetwork(t *testing.T, network netplan.Network, want ...string) {
	t.Helper()
	var got []string
	for _, d := range network {
		got = append(got, d.ID+": "+d.String())
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("the network is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAPastedNetplanFileIsRead(t *testing.T) {
	p := mustLoad(t, minimal+`cluster:
  network:
    version: 2
    renderer: networkd
    ethernets:
      eno1:
        match:
          macaddress: 52:54:00:12:34:56
        set-name: eno1
        dhcp4: no
      eno2: {}
      eno3: {dhcp4: yes, dhcp6: Off, optional: on, link-local: [], dhcp4-overrides: {route-metric: 200, use-dns: no}}
    bonds:
      bond0:
        interfaces: [eno1, eno2]
        parameters: {mode: 802.3ad, lacp-rate: fast, up-delay: 2s}
        addresses: [192.0.2.10/24]
        gateway4: 192.0.2.1
        nameservers: {addresses: [192.0.2.53], search: [example.com]}
`)
	wantNetwork(t, p.Cluster.Network,
		"bond0: bond, interfaces eno1 eno2, lacp-rate fast, mii-monitor-interval 100, mode 802.3ad, up-delay 2000, 192.0.2.10/24, "+
			"route 0.0.0.0/0 via 192.0.2.1, name server 192.0.2.53, search example.com",
		"eno1: ethernet, match 52:54:00:12:34:56, set-name eno1", "eno2: ethernet",
		"eno3: ethernet, optional, dhcp4 metric 200 without DNS, no link-local")
}

func TestANodesNetworkIsLaidOverTheClusters(t *testing.T) {
	p := mustLoad(t, withNetwork("ethernets: {spare: {}}, vlans: {site: {id: 40, link: up}}",
		"address: 192.0.2.10, gateway: 192.0.2.1, network: {ethernets: {up: {match: {macaddress: 5254.0000.000A}}}, vlans: {site: {addresses: [192.0.2.10/24]}}}",
		"address: 198.51.100.7/24, gateway: 198.51.100.1, network: {ethernets: {up: {}, spare: null}, vlans: {site: {id: 41, dhcp4: true}}}",
		"address: 192.0.2.12/24, network: {ethernets: null, vlans: null}"))
	identify := func(facts inventory.Facts) inventory.Identity {
		return ocitest.Must(p.Cluster.Identify("", rke2.Agent, rke2.Agent, facts))
	}
	wantNetwork(t, identify(inventory.Facts{MACs: []string{"52:54:00:00:00:0a"}}).Network,
		"site: vlan, id 40 on up, 192.0.2.10/24, route 0.0.0.0/0 via 192.0.2.1", "spare: ethernet", "up: ethernet, match 52:54:00:00:00:0a")
	wantNetwork(t, identify(inventory.Facts{Hostname: "b"}).Network, "site: vlan, id 41 on up, dhcp4", "up: ethernet")
	wantNetwork(t, identify(inventory.Facts{Hostname: "c"}).Network)
	wantNetwork(t, identify(inventory.Facts{Hostname: "unlisted"}).Network)
}

func TestANodeIsKnownByAPortThatItMustHave(t *testing.T) {
	p := mustLoad(t, withNetwork("", "network: {ethernets: {extra: {match: {macaddress: '52:54:00:00:00:01'}, optional: true}, "+
		"up: {match: {macaddress: '52:54:00:00:00:02'}, dhcp4: true}}}"))
	if mac := p.Cluster.Nodes[0].MAC; mac != "52:54:00:00:00:02" {
		t.Errorf("the node is known by %s", mac)
	}
}

func TestADualStackNodesOtherAddressGoesBesideTheOneInItsNetwork(t *testing.T) {
	const node = `address: [192.0.2.10/24, "2001:db8::10/64"], config: {}, network: {ethernets: {up: {match: {macaddress: "52:54:00:00:00:0a"}}}, ` +
		`vlans: {site: {id: 40, link: up, addresses: [192.0.2.10/24], routes: [{to: default, via: 192.0.2.1}]}}}`
	const up = "up: ethernet, match 52:54:00:00:00:0a"
	const both = "site: vlan, id 40 on up, 192.0.2.10/24, 2001:db8::10/64, route 0.0.0.0/0 via 192.0.2.1"
	cluster := "cluster: {network: {}, nodes: [{name: a, " + node + "}]}"
	wantNetwork(t, mustLoad(t, minimal+cluster).Cluster.Nodes[0].Network, both, up)
	site := onlySite(t, files{"p.yaml": minimal + "sites: [sites]", "sites/b.yaml": berlin + cluster})
	wantNetwork(t, site.Profile.Cluster.Nodes[0].Network, both, up)
	wantNetwork(t, mustLoad(t, withNetwork("vlans: {site: {dhcp6: true}}", node)).Cluster.Nodes[0].Network,
		"site: vlan, id 40 on up, dhcp6, 192.0.2.10/24, route 0.0.0.0/0 via 192.0.2.1", up)
	for _, wrong := range []string{
		withNetwork("", strings.Replace(node, "::10/64", "::10", 1)),
		withNetwork("ethernets: {storage: {addresses: ['2001:db8:1::10/64']}}", node),
	} {
		_, _, err := load(t, wrong)
		expect.Error(t, err, failure.Input, "address[1]", "no device has 2001:db8::10")
	}
}

func TestAnUnlistedMachineGetsTheClustersNetworkOnlyIfAnyMachineCanHaveIt(t *testing.T) {
	const vms = "bridges: {vms: {addresses: [192.168.122.1/24]}}"
	p := mustLoad(t, withNetwork("ethernets: {eth0: {dhcp4: true}}, "+vms, "", ""))
	wantNetwork(t, p.Cluster.Network, "eth0: ethernet, dhcp4", "vms: bridge, stp false, 192.168.122.1/24")
	p = mustLoad(t, withNetwork("ethernets: {eth0: {addresses: [192.0.2.10/24]}}", ""))
	wantNetwork(t, p.Cluster.Network)
	wantNetwork(t, p.Cluster.Nodes[0].Network, "eth0: ethernet, 192.0.2.10/24")
}

func TestAWrongNetworkIsRefusedWithItsLine(t *testing.T) {
	const (
		ports  = "ethernets: {e0: {}, e1: {}}, "
		static = "addresses: [192.0.2.10/24]"
	)
	port := func(keys string) string { return withNetwork("ethernets: {e0: {" + keys + "}}") }
	own := func(keys string) string { return withNetwork("", "network: {"+keys+"}") }
	routed := func(routes string) string { return own("ethernets: {e0: {" + static + ", routes: [" + routes + "]}}") }
	bond := func(parameters string) string {
		return withNetwork(ports + "bonds: {b: {interfaces: [e0, e1], dhcp4: true, parameters: {" + parameters + "}}}")
	}
	staticNode := "network: {ethernets: {e0: {" + static + "}}}"
	for _, c := range [][2]string{
		{withNetwork("network: {version: 2}"), `5:13: cluster.network.network: .*move its keys up`},
		{withNetwork("wifis: {}"), `5:13: cluster.network.wifis: unknown key`},
		{routed("{to: default, via: 192.0.2.1, mtu: 1400}"), `mtu: unknown key; (the keys here are|did you mean)`},
		{withNetwork("version: 1"), `5:22: .*only netplan's version 2`},
		{withNetwork("renderer: ovs"), `choose networkd or NetworkManager`},
		{withNetwork("ethernets: {e0: {routing-policy: []}}", "", ""), `5:30: cluster.network.ethernets.e0.routing-policy: unknown key`},
		{withNetwork("", "address: 192.0.2.10, network: {ethernets: {e0: {adresses: [192.0.2.10/24]}}}"), `8:\d+: .*did you mean "addresses"`},
		{withNetwork("ethernets: {e0: {dhcp4: maybe}}", "", ""), `5:37: .*neither true nor false`},
		{port("addresses: [192.0.2.10]"), `no prefix length`},
		{port("addresses: [192.0.2.0/24]"), `is a network`},
		{own("ethernets: {e0: {addresses: [10.42.0.5/24]}}"), `addresses\[0\]: .*inside network.podCIDR`},
		{own("ethernets: {e0: {addresses: [192.0.2.10/24, 192.0.2.10/25]}}"), `addresses\[1\]: .*has the address 192.0.2.10 already`},
		{port("mtu: 9000"), `no device that has a port gets an address`},
		{port("dhcp4: true, match: {}"), `names no port`},
		{port("dhcp4: true, match: {name: 'a b'}"), `match.name: .*not a name or a pattern`},
		{port("dhcp4: true, match: {driver: 'e[1'}"), `match.driver: .*not a name or a pattern`},
		{port("dhcp4: true, match: {macaddress: '01:00:5e:00:00:01'}"), `multicast`},
		{port("dhcp4: true, match: {driver: igb}, set-name: lan"), `set-name: only a port that is matched by macaddress`},
		{port("dhcp6: true, link-local: []"), `need a link-local address`},
		{port("dhcp4: true, link-local: [ipv4]"), `link-local\[0\]`},
		{port("dhcp6: true, mtu: 1000"), `at least 1280`},
		{port("dhcp4: true, dhcp6: true, dhcp4-overrides: {use-dns: false}"), `same overrides`},
		{port("dhcp6: true, nameservers: {addresses: [192.0.2.53]}"), `addresses\[0\]: e0 has no IPv4 address`},
		{port("dhcp4: true, nameservers: {addresses: [127.0.0.53]}"), `not the address of a machine`},
		{port(`dhcp4: true, nameservers: {search: ["a\n[Match]"]}`), `not a domain`},
		{port("dhcp4: true, nameservers: {addresses: [192.0.2.53]}") + "os: {base: 'example.com/base:1', login: none, dns: [192.0.2.54]}", `5:\d+: .*os.dns fixes resolv.conf`},
		{withNetwork("ethernets: {'en*': {dhcp4: true}}"), `put a pattern in match.name`},
		{withNetwork(ports + "vlans: {sixteen-bytes-xx: {id: 1, link: e0}}"), `has 16 bytes`},
		{withNetwork("ethernets: {-1: {}}", staticNode), `"-1" cannot name an interface`},
		{withNetwork(ports + "bridges: {cni0: {}}"), `kept for the system or the pod network`},
		{withNetwork(ports + "bridges: {e0: {}}"), `ethernets has an entry of this name too`},
		{withNetwork("ethernets: {e0: {}, e1: {match: {name: e0}}}"), `e0 matches the same port`},
		{withNetwork(ports + "vlans: {v: {link: e0}}"), `v.id: missing`},
		{withNetwork(ports + "vlans: {v: {id: 4095, link: e0}}"), `from 1 to 4094`},
		{withNetwork(ports + "vlans: {v: {id: 1}}"), `v.link: missing`},
		{withNetwork(ports + "vlans: {v: {id: 1, link: e0}, w: {id: 1, link: e0}}"), `v is VLAN 1 on e0 already`},
		{withNetwork("vlans: {v: {id: 1, link: up, dhcp4: true}}", "network: {ethernets: {up: {}}}", ""), `5:\d+: cluster.network.vlans.v.link: for node b: .*no device "up"`},
		{withNetwork("vlans: {v: {id: 1, link: v}}"), `made from itself`},
		{withNetwork(ports + "bonds: {b: {parameters: {mode: active-backup}}}"), `b.interfaces: missing`},
		{withNetwork(ports + "bonds: {b: {interfaces: [e0, e0]}}"), `interfaces\[1\]: e0 is listed twice`},
		{withNetwork(ports + "bonds: {b: {interfaces: [e0]}, c: {interfaces: [e1, e0]}}"), `c.interfaces\[1\]: e0 is a member of b already`},
		{withNetwork(ports + "bonds: {b: {interfaces: [e0]}, c: {interfaces: [b]}}"), `takes only ethernets`},
		{withNetwork("bridges: {b: {}, c: {interfaces: [b]}}"), `b is a bridge`},
		{withNetwork(ports + "bonds: {b: {interfaces: [e0]}}, vlans: {v: {id: 1, link: e0}}"), `put the VLAN on b`},
		{withNetwork(ports+"bonds: {b: {interfaces: [e0]}}", staticNode), `8:\d+: cluster.nodes\[0\].network.ethernets.e0.addresses: for node a: e0 is a member of b`},
		{withNetwork("ethernets: {e0: {dhcp4: true}}, bridges: {b: {interfaces: [e0]}}"), `dhcp4: e0 is a member of b`},
		{withNetwork("ethernets: {e0: {mtu: 9000}}, bonds: {b: {interfaces: [e0], dhcp4: true}}"), `e0.mtu: b gives its members its own MTU`},
		{withNetwork(ports + "vlans: {v: {id: 1, link: e0, mtu: 9000, dhcp4: true}}"), `v.mtu: e0 has an MTU of 1500`},
		{withNetwork(ports + "bridges: {b: {interfaces: [e0], dhcp4: true, parameters: {forward-delay: 0}}}"), `0 with stp: false`},
		{bond("mode: lacp"), `"lacp" is not`},
		{bond("mii-monitor-interval: 0"), `never fails over`},
		{bond("mii-monitor-interval: 1.5"), `whole number of milliseconds`},
		{bond("mii-monitor-interval: 50, arp-interval: 100, arp-ip-targets: [192.0.2.1]"), `not both`},
		{bond("arp-interval: 100"), `add arp-ip-targets`},
		{bond("arp-ip-targets: [192.0.2.1]"), `no probes are sent`},
		{bond("arp-interval: 100, arp-ip-targets: ['2001:db8::1']"), `only IPv4`},
		{bond("mode: active-backup, lacp-rate: fast"), `lacp-rate: this does not work in the mode active-backup`},
		{bond("mode: active-backup, primary: e2"), `choose e0 or e1`},
		{routed("{to: default, via: 198.51.100.1}"), `routes\[0\].via: .*cannot reach it`},
		{routed("{to: default, via: 192.0.2.10}"), `own address`},
		{routed("{to: default}"), `needs a router`},
		{routed("{via: 192.0.2.1}"), `to: missing`},
		{routed("{to: 198.51.100.7/24}"), `write the network, 198.51.100.0/24`},
		{routed("{to: '::/0', via: 192.0.2.1}"), `both be IPv4`},
		{routed("{to: default, via: 192.0.2.1, from: 192.0.2.11}"), `not an IPv4 address of e0`},
		{routed("{to: default, via: 192.0.2.1, scope: link}"), `with via is global`},
		{routed("{to: default, via: 192.0.2.1}, {to: 0.0.0.0/0, via: 192.0.2.2}"), `routes\[1\]: .*same metric`},
		{own("ethernets: {e0: {" + static + ", gateway4: 198.51.100.1}}"), `e0.gateway4: .*cannot reach it`},
		{own("ethernets: {e0: {" + static + ", gateway6: 192.0.2.1}}"), `other family`},
		{withNetwork("ethernets: {e0: {"+static+"}}", "", ""), `5:\d+: .*more than one node would have the address 192.0.2.10`},
		{withNetwork("ethernets: {e0: {dhcp4: true, macaddress: '02:00:00:00:00:01'}}", "", ""), `more than one node would have the MAC`},
		{withNetwork("", staticNode, staticNode), `9:\d+: .*already used at p.yaml:8`},
		{withNetwork("", staticNode, "address: 192.0.2.10/24"), `8:\d+: .*already used at p.yaml:9`},
		{port(static), `every machine that joins would have the address`},
		{withNetwork("", "address: 192.0.2.11/24, "+staticNode), `nodes\[0\].address: .*another address in the subnet`},
		{withNetwork("", "config: {node-ip: 198.51.100.1}, "+staticNode), `node-ip: .*no device has 198.51.100.1`},
		{withNetwork("", "gateway: 198.51.100.1, "+staticNode), `gateway: 198.51.100.1 is in no subnet`},
		{withNetwork("ethernets: {e0: {gateway4: 192.0.2.1}}", "gateway: 192.0.2.2, "+staticNode), `another default route`},
	} {
		_, _, err := load(t, c[0])
		if err == nil || strings.Contains(err.Error(), "\n") || !regexp.MustCompile(`^p.yaml:.*`+c[1]).MatchString(err.Error()) {
			t.Errorf("%s\ngives %v\nwant one line with %s", c[0], err, c[1])
		}
	}
}

func TestEachSiteCompletesTheProfilesNetwork(t *testing.T) {
	t.Parallel()
	written := files{
		"p.yaml":       minimal + "sites: [sites]\ncluster: {network: {vlans: {site: {id: 40, link: up, dhcp4: true}}}}",
		"sites/b.yaml": berlin + "cluster: {network: {ethernets: {up: {}}}, nodes: [{name: a, network: {vlans: {site: {id: 41}}}}]}",
	}
	cluster := onlySite(t, written).Profile.Cluster
	wantNetwork(t, cluster.Network, "site: vlan, id 40 on up, dhcp4", "up: ethernet")
	wantNetwork(t, cluster.Nodes[0].Network, "site: vlan, id 41 on up, dhcp4", "up: ethernet")

	written["sites/o.yaml"] = siteHead + "name: oslo\ncluster: {nodes: [{name: o1}]}"
	_, err := sitesOf(t, written)
	expect.Error(t, err, failure.Input, "site oslo: ", "p.yaml:5:", `for node o1: the network has no device "up"`)
}

func TestABondWithoutAModeGetsOneWarning(t *testing.T) {
	_, warnings, err := load(t, withNetwork("ethernets: {e0: {}}, bonds: {b: {interfaces: [e0], dhcp4: true}}", "", ""))
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0].Message, "active-backup works with any") {
		t.Error(err, warnings)
	}
}
