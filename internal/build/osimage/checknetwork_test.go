package osimage_test

import (
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
)

func TestAKernelMustHaveTheModulesOfEverySitesNetwork(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle")
	}
	t.Parallel()
	p := diskProject(t, "sites: [sites]")
	writeSite(p, "berlin", "")
	p.Write("sites/oslo.yaml", `apiVersion: bundler/site/v1
name: oslo
cluster:
  nodes:
    - name: s1
      network: {ethernets: {eth0: {}}, bonds: {b: {interfaces: [eth0]}}, vlans: {v: {id: 2, link: b, dhcp4: true}}}
`)
	_, err := buildDisk(t, p)
	expect.Error(t, err, failure.Input, "no module bonding, which a node's network in the site oslo needs", "no module 8021q")
}

func TestAnOlderProgramRefusesAnUpdateWithANetwork(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a disk")
	}
	t.Parallel()
	d, err := buildDisk(t, diskProject(t, "cluster: {network: {ethernets: {eth0: {}}, bridges: {br0: {interfaces: [eth0], dhcp4: true}}}}"))
	if err != nil || d.update.Version != 2 || len(d.update.Settings.Cluster.Network) != 2 {
		t.Errorf("the update has version %d and the network %v: %v", d.update.Version, d.update.Settings.Cluster.Network, err)
	}
}
