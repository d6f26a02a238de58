package inventory_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// flat puts each setting on one line.
func flat(config rke2.Config) string {
	return strings.NewReplacer("\n  - ", " ", `"`, "").Replace("\n" + string(config.YAML()))
}

func TestThreeServersAndTwoAgentsGetFiveConfigurations(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"s1": `
node-ip: 192.0.2.10
node-label: tier=edge vendor=Dell-Inc
node-name: s1
tls-san: rke2.example.com s1 192.0.2.10
`, "s2": `
node-ip: 192.0.2.11
node-label: tier=edge vendor=Dell-Inc
node-name: s2
server: https://rke2.example.com:9345
tls-san: rke2.example.com s2 192.0.2.11
token-file: /etc/rancher/rke2/token
`, "s3": `
node-ip: 192.0.2.12
node-label: tier=edge vendor=Dell-Inc
node-name: s3.example.com
node-taint: CriticalAddonsOnly=true:NoExecute
server: https://rke2.example.com:9345
tls-san: rke2.example.com s3.example.com 192.0.2.12
token-file: /etc/rancher/rke2/token
`, "worker.east": `
node-ip: 192.0.2.20
node-label: model=PowerEdge-R650-SKU-1 tier=gpu vendor=Dell-Inc
node-name: worker.east
server: https://rke2.example.com:9345
token-file: /etc/rancher/rke2/token
`, "worker.west": `
node-label: serial=unknown tier=edge vendor=Dell-Inc
node-name: worker.west
server: https://rke2.example.com:9345
token-file: /etc/rancher/rke2/token
`,
	} {
		id := identify(t, site, name)
		if got := flat(id.Config(nil, false)); got != want || id.Joins() != (name != "s1") {
			t.Errorf("%s (joins: %v) gets%s\nwant%s", name, id.Joins(), got, want)
		}
	}
}

func TestAnIdentityIsMergedWithTheProfilesSettings(t *testing.T) {
	t.Parallel()
	six := netip.MustParsePrefix("2001:db8::11/64")
	for name, test := range map[string]struct {
		id       inventory.Identity
		base     rke2.Config
		hasToken bool
		want     string
	}{
		"IPv6": {inventory.Identity{Role: rke2.Server, Server: "2001:db8::10", Address: six}, nil, false, `
node-ip: 2001:db8::11
server: https://[2001:db8::10]:9345
tls-san: 2001:db8::10 2001:db8::11
token-file: /etc/rancher/rke2/token
`},
		"the other family's address stays": {inventory.Identity{Address: six}, rke2.Config{"node-ip": rke2.Scalar("192.0.2.1,2001:db8::1")}, false, `
node-ip: 2001:db8::11,192.0.2.1
`},
		"the bootstrap node joins nobody": {
			inventory.Identity{Role: rke2.Server, Bootstrap: true}, rke2.Config{"server": rke2.Scalar("https://lb:9345")}, true, `
tls-san: lb
token-file: /etc/rancher/rke2/token
`},
		"the profile's server needs a token": {inventory.Identity{Role: rke2.Server}, rke2.Config{"server+": rke2.Scalar("https://lb:9345")}, false, `
server: https://lb:9345
tls-san: lb
token-file: /etc/rancher/rke2/token
`},
		"the profile's token file stays": {inventory.Identity{Role: rke2.Agent}, rke2.Config{"token-file": rke2.Scalar("/run/token")}, true, `
token-file: /run/token
`},
		"a lone server gets nothing": {inventory.Identity{Role: rke2.Server}, rke2.Config{"node-label+": rke2.List("a=b")}, false, `
node-label+: a=b
`},
		"lists": {
			inventory.Identity{Name: "s1", Role: rke2.Server, Labels: map[string]string{"a": "ours", "c": "ours"}, Taints: []string{"t=ours:NoSchedule"}},
			rke2.Config{
				"node-label": rke2.Scalar("a=1,b=1"), "node-label+": rke2.List("c=1", "d=1"), "tls-san+": rke2.List("S1", "api"),
				"node-taint": rke2.List("t:NoSchedule", "t:NoExecute"), "kubelet-arg+": rke2.List("x=1, 2"),
			}, false, `
kubelet-arg+: x=1, 2
node-label: a=ours b=1 c=ours d=1
node-name: s1
node-taint: t=ours:NoSchedule t:NoExecute
tls-san: s1 api
`},
	} {
		before := flat(test.base)
		if got := flat(test.id.Config(test.base, test.hasToken)); got != test.want {
			t.Errorf("%s: got%s\nwant%s", name, got, test.want)
		}
		if after := flat(test.base); after != before {
			t.Errorf("%s: the profile's settings became%s", name, after)
		}
	}
}
