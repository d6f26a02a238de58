//go:build e2e && longboot

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	leftMAC, rightMAC, bridgedMAC = "52:54:00:00:01:01", "52:54:00:00:01:02", "52:54:00:00:01:03"

	rackProfile = `sites: [sites]
cluster:
  network:
    version: 2
    bonds:
      bond0: {interfaces: [left, right], mtu: 9000, parameters: {mode: active-backup, primary: left}}
    vlans:
      site: {id: 40, link: bond0, mtu: 1500, routes: [{to: default, via: 192.0.2.1}]}
      leased: {id: 50, link: bond0, dhcp4: yes}
`
	// rackSite takes more keys for the node's network, and more for its VLAN.
	rackSite = `apiVersion: bundler/site/v1
name: rack
cluster:
  nodes:
    - name: s1
      address: 192.0.2.10
      network:
        ethernets:
          left: {match: {macaddress: ` + leftMAC + `}, set-name: lan0}
          right: {match: {macaddress: ` + rightMAC + `}}
          %s
        vlans:
          site: {addresses: [192.0.2.10/24], %s}
`
	bridgeKeys = `third: {match: {driver: virtio_net}}
        bridges:
          br0: {interfaces: [third], addresses: [198.51.100.10/24, "2001:db8::10/64"], routes: [{to: 198.18.0.0/15, via: 198.51.100.1, metric: 7}]}`
	plainRackSite = `apiVersion: bundler/site/v1
name: rack
cluster:
  network: null
  nodes: [{name: s1, address: 192.0.2.10/24, gateway: 192.0.2.1, mac: ` + rightMAC + `}]
`

	networkReport = `ip -s address; ip route; cat /etc/resolv.conf /proc/net/bonding/*; nmcli device; nmcli connection; networkctl;
journalctl -b --no-pager -o short-monotonic -u NetworkManager -u systemd-networkd -u bundler-first-boot | tail -n 200`
)

// eventually waits until a script succeeds, since a network manager works after the command that asked it has ended.
func (g *guest) eventually(script string) {
	g.t.Helper()
	if _, err := g.try("for i in $(seq 60); do { " + script + "; } >/dev/null 2>&1 && exit; sleep 1; done; exit 1"); err != nil {
		g.t.Errorf("on %s, this never came true: %s", g.name, script)
	}
}

func TestLongABondedVLANOutlivesAPulledLinkUnderNetworkd(t *testing.T) { testBondedVLAN(t, debian12) }

func TestLongABondedVLANOutlivesAPulledLinkUnderNetworkManager(t *testing.T) {
	testBondedVLAN(t, debian13)
}

func testBondedVLAN(t *testing.T, base testBase) {
	w := newDiskWorkspaceOn(t, rke2.AMD64, base)
	// These only slow the boot down.
	w.kernelArgs = append(w.kernelArgs, "systemd.mask=bundler-ssh-keys.service", "systemd.mask=ssh.service")
	check(t, os.Mkdir(w.path("sites"), 0o755))
	build := func(site, format, out string) {
		w.write("sites/rack.yaml", site)
		w.run(w.diskArgs(rackProfile, format, out)...)
	}
	build(fmt.Sprintf(rackSite, bridgeKeys, "nameservers: {addresses: [192.0.2.53], search: [rack.example.com]}"), "raw", "out")
	peer := newNetPeer(t, leftMAC, rightMAC)
	disk := w.flash(w.built("out", ".raw"), "s1.raw", "--site", "out/sites/rack.site")
	g := machine{name: "s1", disk: disk, nics: append(peer.cards, nic{mac: bridgedMAC, unplugged: true})}.powerOn(t)
	moved := fmt.Sprintf(rackSite, "", "id: 41, nameservers: {addresses: [192.0.2.54]}")
	build(moved, "oci", "moved")
	build(strings.ReplaceAll(moved, "52:54:00:00:01:", "52:54:00:00:02:"), "oci", "foreign")
	build(plainRackSite, "oci", "plain")

	// step stops at the first failure, while the guest still shows its cause.
	step := func(name string, link int, vlan uint16, mac string, conditions ...string) {
		t.Helper()
		if !peer.ping(link, vlan, mac, "192.0.2.10") {
			t.Errorf("no answer from %s on cable %d and VLAN %d", mac, link, vlan)
		}
		for _, condition := range conditions {
			g.eventually(condition)
		}
		if t.Failed() {
			said, _ := g.try(networkReport)
			t.Fatalf("%s:\n%s", name, said)
		}
		t.Log(name)
	}
	const (
		bothPorts = `[ "$(wc -w </sys/class/net/bond0/bonding/slaves)" = 2 ]`
		addressed = `ip -o address show dev site | grep -F 192.0.2.10/24`
		routed    = `ip route get 198.20.0.1 | grep 'via 192.0.2.1 dev site'`
		leased    = `ip -o address show dev leased | grep -F ` + leasedIP
		bridged   = `ip -o address show dev br0 | grep -F 198.51.100.10/24 && ip route | grep '^198.18.0.0/15 via 198.51.100.1 dev br0 .*metric 7'`
		resolves  = `grep -x 'nameserver 192.0.2.53' /etc/resolv.conf && grep '^search rack.example.com' /etc/resolv.conf`
	)
	g.await(`rke2 stand-in: server is ready|Failed to start|emergency mode`)
	g.expect("hostname; cd /sys/class/net; grep . bond0/bonding/miimon bond0/bonding/primary lan0/mtu site/mtu leased/mtu; cat "+rke2.ConfigFile,
		"^s1$", "miimon:100$", "primary:lan0$", "^lan0/mtu:9000$", "^site/mtu:1500$", "^leased/mtu:9000$", "^node-ip: .?192.0.2.10")
	step("the node is found by its MAC, and answers on its primary port", 0, 40, leftMAC, bothPorts, addressed, leased, routed, bridged, resolves)
	if base == debian13 {
		// Which connection gets a port is a race, so the bridge's member, which matches every port, must not be a candidate.
		g.expect("for port in $(cat /sys/class/net/bond0/bonding/slaves); do nmcli -g CONNECTIONS.AVAILABLE-CONNECTIONS device show $port; done | grep -o 'bundler-[a-z]*' | sort",
			`\Abundler-left\nbundler-right\z`)
	}

	g.tell("set_link card0 off")
	step("with that link pulled, it answers on the other", 1, 40, leftMAC, addressed, routed)
	g.tell("set_link card0 on")
	g.tell("set_link card1 off")
	step("and then on the first again", 0, 40, leftMAC, addressed, routed)
	g.tell("set_link card1 on")
	g.tell("set_link card2 on")
	step("a port that is plugged in late joins its bridge", 0, 40, leftMAC, `[ -n "$(ls /sys/class/net/br0/brif)" ]`)

	for _, name := range []string{"moved", "foreign", "plain"} {
		g.put(w, name+"/sites/rack.site", "/run/"+name+".site")
	}
	g.expect("! bundler-node apply --site /run/foreign.site", "would cut the node off", "lan0 .52:54:00:00:01:01 virtio_net")
	g.sh("cat /sys/class/net/bond0/ifindex >/run/bond-index")
	t.Log(g.sh("bundler-node apply --site /run/moved.site"))
	step("a renewal moves the node to another VLAN, and keeps its bond", 0, 41, leftMAC, bothPorts, leased, routed, "[ ! -e /sys/class/net/br0 ]",
		"cmp /sys/class/net/bond0/ifindex /run/bond-index", "grep 192.0.2.54 /etc/resolv.conf && ! grep 192.0.2.53 /etc/resolv.conf")
	t.Log(g.sh("bundler-node apply --site /run/plain.site"))
	step("another leaves it a plain address", 1, 0, rightMAC, "[ ! -e /sys/class/net/bond0 ]", "! grep 192.0.2.54 /etc/resolv.conf",
		"ip route | grep '^default via 192.0.2.1 dev e'", "grep -x 1500 /sys/class/net/lan0/mtu")
	t.Log(g.sh("bundler-node rollback"))
	step("a rollback makes the bond again", 0, 41, leftMAC, bothPorts, leased, routed, `[ "$(ip -o address | grep -c 192.0.2.10/)" = 1 ]`)
}
