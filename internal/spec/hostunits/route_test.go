package hostunits_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/inventory"
)

// twoLinks answers as ip does on a machine with Docker and two interfaces.
const twoLinks = `
*"to 192.0.2.10" | *"to 2001:db8::10") echo '4: eth1    inet' ;;
*" to "*) ;;
*"address show"*) printf '%s\n' '2: docker0    inet' '3: eth0    inet' '4: eth1    inet' ;;
*"link show dev eth1") echo '4: eth1: <UP> mtu 1500 \    link/ether 52:54:00:00:00:0a brd ff:ff:ff:ff:ff:ff' ;;`

func TestADefaultRouteGoesOnTheRealInterface(t *testing.T) {
	if testing.Short() {
		t.Skip("starts hundreds of stub processes")
	}
	four, six := netip.MustParsePrefix("192.0.2.10/24"), netip.MustParsePrefix("2001:db8::10/64")
	router := netip.MustParseAddr("192.0.2.1")
	for want, id := range map[string]inventory.Identity{
		"-4 route replace default via 192.0.2.1 dev eth1 onlink": {Address: four, Gateway: router},
		"-4 route replace default via 192.0.2.1":                 {Gateway: router},
		"-4 route replace default dev eth1":                      {MAC: "52:54:00:00:00:0a"},
		"-4 route replace default dev eth0":                      {},
		"-6 route replace default via fe80::1 dev eth1 onlink":   {Address: six, Gateway: netip.MustParseAddr("fe80::1")},
		"-6 route replace default via fe80::ffff:ffff dev eth1":  {Address: six},
	} {
		h := newHost(t, canal)
		h.stub("/bin/ip", twoLinks)
		h.become(id)
		h.expect("route", outcome{changes: "ip " + want + " metric 50000", slept: 30, said: "added a default route"})
	}
}

func TestARouteThatExistsOrArrivesIsLeftAlone(t *testing.T) {
	h := newHost(t, canal)
	h.stub("/bin/ip", `"-4 route show default") echo default via 192.0.2.1 ;;`)
	h.expect("route", outcome{})
	h.stub("/bin/ip", `"-4 route show default") [ "$(grep -c ^sleep "$BUNDLER_ROOT/calls")" = 2 ] && echo default via 192.0.2.1 ;;`)
	h.expect("route", outcome{slept: 2})
}

func TestOnlyAMachineWithNoAddressGetsADummy(t *testing.T) {
	if testing.Short() {
		t.Skip("starts hundreds of stub processes")
	}
	h := newHost(t, canal)
	h.stub("/bin/ip", `"link show"*) exit 1 ;;`)
	h.expect("route", outcome{slept: 30, said: "no other node can reach", changes: "ip link add bundler0 type dummy; " +
		"ip address replace 203.0.113.254/31 dev bundler0; ip link set bundler0 up; ip -4 route replace default via 203.0.113.255 dev bundler0 metric 50000"})

	h.stub("/bin/ip", `"-o address show"*) echo '2: eth0    inet6' ;;`)
	h.expect("route", outcome{slept: 30, said: "no interface has the IPv4 address", failed: true})

	h.stub("/bin/ip", twoLinks)
	h.become(inventory.Identity{Address: netip.MustParsePrefix("192.0.2.99/24")})
	h.expect("route", outcome{slept: 30, said: "this node's address 192.0.2.99", failed: true})

	h = newHost(t, hostunits.Cluster{PodCIDR: []netip.Prefix{pods6, pods4}})
	h.expect("route", outcome{slept: 30, said: "no interface has the IPv6 address", failed: true})
}

func TestARefusedRouteFailsTheStep(t *testing.T) {
	h := newHost(t, canal)
	h.stub("/bin/ip", "*replace*) exit 2 ;;"+twoLinks)
	h.expect("route", outcome{changes: "ip -4 route replace default dev eth0 metric 50000", slept: 30, said: "failed: ", failed: true})
}

func TestAMachineThatHasHadAnAddressNeverGetsADummy(t *testing.T) {
	if testing.Short() {
		t.Skip("starts hundreds of stub processes")
	}
	const unplugged, etcdSettings = `"link show"*) exit 1 ;;`, "/var/lib/rancher/rke2/server/db/etcd/config"
	waits := outcome{slept: 30, said: "has had an address and has none yet", failed: true}
	h := newHost(t, canal)
	h.stub("/bin/ip", `"-4 route show default") echo default via 192.0.2.1 ;;`+twoLinks)
	h.expect("route", outcome{})
	h.stub("/bin/ip", unplugged)
	h.expect("route", waits)

	// What etcd last ran with counts for more than the mark, which a node of the first release lacks.
	h.write(etcdSettings, "advertise-client-urls: https://203.0.113.254:2379\n")
	if got := h.run("route"); got.failed || !strings.Contains(got.changes, "type dummy") {
		t.Errorf("a cluster that was made on the dummy address gets %+v", got)
	}
	h = newHost(t, canal)
	h.stub("/bin/ip", unplugged)
	h.write(etcdSettings, "advertise-client-urls: https://192.0.2.10:2379\n")
	h.expect("route", waits)
}
