package diskfile

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func contentsOf(config rke2.Config, nodes ...inventory.Node) Contents {
	return ocitest.Must(NewContents(digestOf(nil), &bundle.Platform{Config: bundle.Config{
		Name: "edge", Arch: rke2.AMD64, Cluster: inventory.Inventory{Nodes: nodes},
		RKE2: bundle.RKE2{Role: rke2.Server, Config: map[rke2.Role]rke2.Config{rke2.Server: config}},
	}}))
}

var twoNodes = []inventory.Node{{Name: "s1", Role: rke2.Server, Bootstrap: true}, {Name: "a1.example.com", Role: rke2.Agent}}

func TestVersion1OfTheContentsStillReads(t *testing.T) {
	t.Parallel()
	fixture, want := ocitest.Must(os.ReadFile("../../../testdata/v1/disk/contents.json")), contentsOf(nil, twoNodes...)
	// The first release's disks heed neither --join nor --role.
	want.TakesRole, want.Unlisted.CanJoin, want.Nodes[1].CanJoin = false, false, false
	if got, err := DecodeContents(fixture); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
	if got := ocitest.Must(want.Encode()); !bytes.Equal(got, fixture) {
		t.Errorf("encoded as %s", got)
	}
	for text, want := range map[string]string{`{"version":3,"nodes":{}}`: "newer bundler", `{}`: "no version", `{`: "cannot be read"} {
		if _, err := DecodeContents([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestANodeIsFoundAsAtFirstBoot(t *testing.T) {
	t.Parallel()
	listed, alone := contentsOf(nil, twoNodes...), contentsOf(nil)
	pointed := contentsOf(rke2.Config{"server": rke2.Scalar("https://s1:9345")})
	for _, c := range []struct {
		contents Contents
		name     string
		want     Node
	}{
		{listed, "s1", Node{Name: "s1", Role: rke2.Server, Joins: false}},
		{listed, " A1", Node{Name: "a1.example.com", Role: rke2.Agent, Joins: true, CanJoin: true}},
		{listed, "a2", Node{}},
		{listed, " ", Node{}},
		{alone, "shop-7", Node{Name: "shop-7", Role: rke2.Server, Joins: false}},
		{alone, "shop 7", Node{}},
		{pointed, "s2", Node{Name: "s2", Role: rke2.Server, Joins: true, CanJoin: true}},
	} {
		if got, err := c.contents.Find(c.name); got != c.want || (err != nil) != (c.want == Node{}) {
			t.Errorf("%q: got %+v (%v), want %+v", c.name, got, err, c.want)
		}
	}
}

func FuzzContents(f *testing.F) {
	f.Add(ocitest.Must(os.ReadFile("../../../testdata/v1/disk/contents.json")), "a1")
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		if c, err := DecodeContents(data); err == nil {
			if node, err := c.Find(name); err == nil && node.Name == "" {
				t.Errorf("%q is a node with no name", name)
			}
		}
	})
}

func TestOnlyANodeWithAMACIsFoundWithoutItsName(t *testing.T) {
	t.Parallel()
	nodes := contentsOf(nil, twoNodes[0], inventory.Node{Name: "a2", Role: rke2.Agent, MAC: "52:54:00:00:00:0a"}).Nodes
	if nodes[0].HasMAC || !nodes[1].HasMAC {
		t.Errorf("%+v", nodes)
	}
}
