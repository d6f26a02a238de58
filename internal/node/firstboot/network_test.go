package firstboot

import (
	"encoding/json"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/netplan"
)

const networkdPrefix = "/run/systemd/network/10-bundler-"

func bondOf(first, second string) netplan.Network {
	return netplan.Network{
		{ID: "a", Kind: netplan.Ethernet, Match: netplan.Match{MAC: first}}, {ID: "b", Kind: netplan.Ethernet, Match: netplan.Match{MAC: second}},
		{ID: "bond0", Kind: netplan.Bond, Interfaces: []string{"a", "b"}, Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.10/24")}},
	}
}

func TestABondedNodeWaitsForItsPortsAndIsStillKnownByItsMAC(t *testing.T) {
	t.Parallel()
	d := baketest.New(t, "1.34.3")
	d.Cluster.Nodes[0].Network = bondOf(macOther, macS1)
	g := flash(t, d.Bake(), bootspec.Personal{}, macS1)
	g.later = func() { g.plug("eth1", macOther) }
	g.boot()
	g.want(networkdPrefix+"a.network", "PermanentMACAddress="+macOther, "Bond=bond0")
	g.want(networkdPrefix+"bond0.netdev", "MACAddress="+macS1)
	g.wantNone(networkdFile, portFile)
	if g.warnings != "" || g.slept == 0 || g.slept >= portWait {
		t.Errorf("after %s, the warnings are %q", g.slept, g.warnings)
	}

	g.later, g.AtBoot = nil, false
	for name, mac := range map[string]string{"eth0": macS1, "eth1": macOther} {
		g.write(netClass+name+"/bonding_slave/perm_hwaddr", mac+"\n")
		g.write(netClass+name+"/address", "02:00:00:00:00:01\n")
	}
	must(t, os.Remove(g.dir+hostnameFile))
	record := g.read(appliedFile)
	if plan := g.boot(); plan.To.Node != "s1" || g.read(appliedFile) != record {
		t.Errorf("once bonded, the node is %q with %s", plan.To.Node, g.read(appliedFile))
	}

	must(t, os.RemoveAll(g.dir+netClass+"eth1"))
	g.boot()
	baketest.WantText(t, "the warnings", g.warnings, "no port matches a", "eth0 ("+macS1+")")
}

func TestARenewalReplacesTheNetworkUnlessTheMachineHasNoneOfItsPorts(t *testing.T) {
	t.Parallel()
	d, signer := fleetDisk(t)
	revision := func(number int, network netplan.Network) *site.File {
		return flashtest.Site(t, signer, "berlin", number, at("192.0.2.10/24"), func(s *site.Site) { s.Cluster.Nodes[0].Network = network })
	}
	g := flashWith(t, d, "edge", supplied(revision(1, nil), flashtest.Secrets()))
	g.boot()
	const usersOwn = "/run/systemd/network/10-mine.network"
	g.write(usersOwn, "mine")

	before := g.tree()
	g.AtBoot, g.Site = false, revision(2, bondOf("52:54:00:00:00:01", "52:54:00:00:00:02"))
	_, err := g.try(t.Context())
	expect.Error(t, err, failure.Input, "no port on this machine for bond0", macOther)
	g.wantTree(before)

	g.Site = revision(2, bondOf("52:54:00:00:00:01", macOther))
	g.boot()
	g.want(networkdPrefix+"bond0.network", "Address=192.0.2.10/24")
	g.wantNone(networkdFile)

	g.Site, g.GoBack = nil, true
	g.boot()
	g.want(networkdFile, "Address=192.0.2.10/24")
	g.want(usersOwn, "mine")
	g.wantNone(networkdPrefix+"a.network", networkdPrefix+"bond0.network", networkdPrefix+"bond0.netdev")
}

func TestANewNetworkCannotRelyOnANameThatTheOldOneGave(t *testing.T) {
	t.Parallel()
	g := flash(t, baketest.New(t, "1.34.3").Bake(), bootspec.Personal{}, macOther)
	name := portsOf(g.Host.Chroot())[0].Name
	byName := netplan.Network{{ID: name, Kind: netplan.Ethernet, DHCP4: &netplan.DHCP{}}}
	byMAC := netplan.Network{{ID: name, Kind: netplan.Ethernet, DHCP4: &netplan.DHCP{}, Match: netplan.Match{MAC: macOther}}}
	if err := CheckNetwork(inventory.Identity{Network: byName}, g.Host); err != nil {
		t.Fatal(err)
	}
	renaming := slices.Clone(byMAC)
	renaming[0].SetName = name
	g.write(appliedFile, string(ocitest.Must(json.Marshal(applied{Wanted: renaming, Bound: renaming}))))
	expect.Error(t, CheckNetwork(inventory.Identity{Network: byName}, g.Host), failure.Input, "set-name has renamed")
	if err := CheckNetwork(inventory.Identity{Network: byMAC}, g.Host); err != nil {
		t.Error(err)
	}
}
