package inventory_test

import (
	"encoding/json"
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var site = inventory.Inventory{
	Server: "rke2.example.com",
	Labels: map[string]string{"vendor": "{{dmi.vendor}}", "tier": "edge"},
	Nodes: []inventory.Node{
		{Name: "s1", Role: rke2.Server, Bootstrap: true, MAC: "52:54:00:00:00:0a", Address: netip.MustParsePrefix("192.0.2.10/24")},
		{Name: "s2", Role: rke2.Server, MAC: "52:54:00:00:00:0b", Address: netip.MustParsePrefix("192.0.2.11/24")},
		{Name: "s3.example.com", Role: rke2.Server, Address: netip.MustParsePrefix("192.0.2.12/24"), Taints: []string{"CriticalAddonsOnly=true:NoExecute"}},
		{
			Name: "worker.east", Role: rke2.Agent, Address: netip.MustParsePrefix("192.0.2.20/24"), Gateway: netip.MustParseAddr("192.0.2.1"),
			Labels: map[string]string{"tier": "gpu", "model": "{{dmi.product}}"},
		},
		{Name: "worker.west", Role: rke2.Agent, Labels: map[string]string{"serial": "{{dmi.serial}}"}},
	},
}

var dell = map[inventory.Fact]string{inventory.DMIVendor: "Dell Inc.", inventory.DMIProduct: "PowerEdge R650 (SKU=1)\n"}

func identify(t *testing.T, listed inventory.Inventory, name string) inventory.Identity {
	t.Helper()
	id, err := listed.Identify(name, "", rke2.Server, inventory.Facts{Hostname: "stranger", DMI: dell})
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestAMachineIsFoundByNameThenMACThenHostName(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, hostname, macs string
		want, by             string
	}{
		{"S1", "s3", "52:54:00:00:00:0b", "s1", inventory.ByName},
		{"s3", "", "52:54:00:00:00:0a 52:54:00:00:00:0b", "s3.example.com", inventory.ByName},
		{"", "s1", "02:00:00:00:00:01 52:54:00:00:00:0B", "s2", inventory.ByMAC},
		{"", "", "52:54:00:00:00:0a 52:54:00:00:00:0a", "s1", inventory.ByMAC}, // a bond and its port
		{"", "S2.Example.COM.\n", "02:00:00:00:00:01", "s2", inventory.ByHostname},
		{"", "s3", "", "s3.example.com", inventory.ByHostname},
		{"", "worker.west", "", "worker.west", inventory.ByHostname},
		{"", "worker.north", "", "", ""},
		{"", "s10", "", "", ""},
		{"", "", "", "", ""},
	} {
		id, err := site.Identify(test.name, "", rke2.Agent, inventory.Facts{Hostname: test.hostname, MACs: strings.Split(test.macs, " ")})
		if err != nil || id.Name != test.want || id.MatchedBy != test.by || id.Listed != (test.by != "") {
			t.Errorf("%+v: got %+v, %v", test, id, err)
		}
	}
}

func TestDoubtAboutAnIdentityIsAnError(t *testing.T) {
	t.Parallel()
	for want, test := range map[string]struct {
		inventory inventory.Inventory
		name      string
		role      rke2.Role
		facts     inventory.Facts
	}{
		`did you mean "worker.east"`:          {inventory: site, name: "wroker.east"},
		"choose s1, s2, s3.example.com":       {inventory: site, name: "database"},
		"could be s1 or s2":                   {inventory: site, facts: inventory.Facts{MACs: []string{"52:54:00:00:00:0b", "52:54:00:00:00:0a"}}},
		"could be worker.east or worker.west": {inventory: site, facts: inventory.Facts{Hostname: "worker"}},
		"the role server, not agent":          {inventory: site, name: "s2", role: rke2.Agent},
		"cannot name a node":                  {name: "a\nserver: x"},
	} {
		_, err := test.inventory.Identify(test.name, test.role, rke2.Server, test.facts)
		if !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnUnlistedMachineNeverStartsASecondCluster(t *testing.T) {
	t.Parallel()
	alone := inventory.Inventory{Nodes: []inventory.Node{{Name: "only", Role: rke2.Server, Bootstrap: true}}}
	for want, inventory := range map[string]inventory.Inventory{
		"https://rke2.example.com:9345": site,
		"https://192.0.2.1:9345":        {Server: "192.0.2.1"},
		"https://only:9345":             alone,
		"":                              {},
	} {
		id := identify(t, inventory, "")
		if got := id.Config(nil, false)["server"].Text(); got != want || id.Joins() != (want != "") || id.Listed || id.Bootstrap || id.Role != rke2.Server {
			t.Errorf("%+v joins %q, want %q", id, got, want)
		}
	}
	if id, err := site.Identify("", rke2.Agent, rke2.Server, inventory.Facts{}); err != nil || id.Role != rke2.Agent {
		t.Errorf("the given role is lost: %+v, %v", id, err)
	}
}

func TestAnIdentitySurvivesBeingStored(t *testing.T) {
	t.Parallel()
	for _, node := range site.Nodes {
		var stored inventory.Identity
		id := identify(t, site, node.Name)
		data, err := json.Marshal(id)
		if err := errors.Join(err, json.Unmarshal(data, &stored)); err != nil || !reflect.DeepEqual(stored, id) {
			t.Errorf("%+v became %+v: %v", id, stored, err)
		}
	}
}
