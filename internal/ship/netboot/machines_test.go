package netboot

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
)

func TestMachinesComeFromTheNodesAndFromFlags(t *testing.T) {
	t.Parallel()
	cluster := diskfile.Contents{Nodes: []diskfile.Node{{Name: "s1", MAC: s1}, {Name: "a2"}}}
	for _, c := range []struct {
		contents   diskfile.Contents
		macs, want string
	}{
		{cluster, "", "[s1 (" + s1 + ")]"},
		{cluster, "5254.0000.0001 " + s1 + "=s1", "[s1 (" + s1 + ")]"},
		{cluster, "52-54-00-00-00-0A " + a1, "[s1 (" + s1 + ") " + a1 + "]"},
		{cluster, other + "=a2", "[s1 (" + s1 + ") a2 (" + other + ")]"},
		{cluster, other + "=s1", "[s1 (" + other + ")]"},
		{cluster, other + "=s1 " + s1, "conflicts with"},
		{cluster, other + "=a2 " + a1 + "=a2", "conflicts with"},
		{cluster, other + "=a2 " + other, "conflicts with"},
		{cluster, s1 + "=a2", "gives this address to s1"},
		{cluster, other + "=a3", `has no node "a3"`},
		{diskfile.Contents{}, other + "=Shop-7", "[shop-7 (" + other + ")]"},
		{diskfile.Contents{}, other + "=shop_7", "cannot name a node"},
		{diskfile.Contents{}, "", "no machine is listed"},
		{cluster, other + "=", "is not a network card's"},
		{cluster, "ff:ff:ff:ff:ff:ff", "is not a network card's"},
		{cluster, "00:00:00:00:00:00", "is not a network card's"},
		{cluster, "02:00:00:00:00:00:00:01", "is not a network card's"},
	} {
		machines, err := list(c.contents, strings.Fields(c.macs)...)
		if got := fmt.Sprint(machines, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.macs, got, c.want)
		}
	}
}
