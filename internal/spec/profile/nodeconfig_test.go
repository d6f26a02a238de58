package profile_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	etcdOnly  = "disable-apiserver: true, disable-controller-manager: true, disable-scheduler: true"
	planeOnly = "disable-etcd: true"
)

// withServers returns a profile with these settings in rke2.config, and the rest of the entries of s1, s2 and so on.
func withServers(config string, nodes ...string) string {
	text := head + "rke2: {version: 1.34.3, config: {" + config + "}}\ncluster:\n  labels: {zone: all}\n  nodes:\n"
	for i, node := range nodes {
		number := string(rune('1' + i))
		text += "  - {name: s" + number + ", address: 192.0.2.1" + number + "/24, " + node + "}\n"
	}
	return text
}

func configOf(t *testing.T, p *profile.Profile, name string) rke2.Config {
	t.Helper()
	id, err := p.Cluster.Identify(name, "", p.RKE2.Role, inventory.Facts{})
	if err != nil {
		t.Fatal(err)
	}
	return id.Config(p.RKE2.Config, false)
}

func TestANodesSettingsAreLaidOverThoseOfItsRole(t *testing.T) {
	for _, c := range []struct{ common, own, key, want string }{
		{"kubelet-arg: [a=1], kubelet-arg+: [b=2]", "kubelet-arg: [c=3]", "kubelet-arg", "c=3"},
		{"kubelet-arg: a=1, kubelet-arg+: [b=2]", "kubelet-arg+: c=3", "kubelet-arg", "a=1,b=2,c=3"},
		{"kubelet-arg: [a=1]", "kubelet-arg+: [c=3], kubelet-arg: [b=2]", "kubelet-arg", "b=2,c=3"},
		{"kubelet-arg: [a=1], kubelet-arg+: [b=2]", "kubelet-arg: null", "kubelet-arg", ""},
		{"kubelet-arg: [a=1]", "kubelet-arg: null, kubelet-arg+: [c=3]", "kubelet-arg", "c=3"},
		{"kubelet-arg: [a=1]", "kubelet-arg+: null", "kubelet-arg", "a=1"},
		{"debug: true", "debug: no", "debug", "false"},
		{"tls-san: [all]", "tls-san+: [own, S2]", "tls-san", "all,own,s2,192.0.2.11,192.0.2.12"},
		{"tls-san: [all]", "tls-san: own", "tls-san", "own,192.0.2.11,s2,192.0.2.12"},
		{"node-label: [a=1]", "node-label+: [zone=own, a=2]", "node-label", "a=2,zone=own"},
		{"node-label: [a=1]", "node-label: [b=2]", "node-label", "b=2,zone=all"},
		{"node-taint: ['a=1:NoSchedule']", "node-taint+: ['a=2:NoSchedule']", "node-taint", "a=2:NoSchedule"},
		{"", "node-ip: 198.51.100.2", "node-ip", "198.51.100.2"},
		{"", "node-ip: '2001:db8::2'", "node-ip", "192.0.2.12,2001:db8::2"},
		{"", "server: 'https://lb:9345'", "server", "https://lb:9345"},
		{"", "server: 'https://lb:9345'", "tls-san", "lb,s2,192.0.2.12,192.0.2.11"},
		{"", "node-name: s2", "node-name", "s2"},
		{"", "token-file: /run/token", "token-file", "/run/token"},
		{"token-file: /run/token", "token-file: null", "token-file", rke2.TokenFile},
	} {
		p := mustLoad(t, withServers(c.common, "bootstrap: true", "config: {"+c.own+"}"))
		config := configOf(t, p, "s2")
		if got := strings.Join(config.Appended(c.key), ","); got != c.want {
			t.Errorf("{%s} over {%s} gives %s: %s, want %s", c.own, c.common, c.key, got, c.want)
		}
		plain := mustLoad(t, withServers(c.common, "bootstrap: true", ""))
		if got := configOf(t, p, "s1").YAML(); string(got) != string(configOf(t, plain, "s1").YAML()) {
			t.Errorf("{%s} changes another node's settings to:\n%s", c.own, got)
		}
	}
}

func TestANodeIsRefusedSettingsThatCannotBeItsOwn(t *testing.T) {
	for own, want := range map[string]string{
		"cni: cilium": "network", "cluster-cidr: 10.8.0.0/16": "network", "service-cidr: null": "network",
		"profile: cis": "what the bundle must hold", "data-dir: /data": "what the bundle must hold", "ingress-controller+: traefik": "what the bundle must hold",
		"pause-image: example.com/pause:1": "what the bundle must hold",
		"cluster-dns: 10.43.0.9":           "does not let a server join", "cluster-domain: null": "does not let a server join", "secrets-encryption: false": "does not let a server join",
		"disable: [rke2-metrics-server]": "whole cluster", "datastore-endpoint: 'http://db:2379'": "whole cluster",
		"node-name: other": "change name", "with-node-id: true": "change name", "cluster-reset: true": "at every start",
		"kubelet-args: null": "did you mean", "kubelet-args: [a=1]": `did you mean "kubelet-arg"`, "kubelet-arg: {a: 1}": "key=value", "server: 'https://lb:6443'": "9345",
		"node-label: [node-role.kubernetes.io/worker=true]": "node-role", "node-label: [rack=2]": "another value", "node-taint: [a]": "Effect",
		"node-ip: 192.0.2.11": "already used", "node-ip: 10.42.0.5": "podCIDR", "node-ip: 192.0.2.7/24": "without a prefix",
	} {
		_, _, err := load(t, withServers("cluster-domain: site.local", "bootstrap: true", "labels: {rack: 1}, config: {"+own+"}"))
		expect.Error(t, err, failure.Input, "cluster.nodes[1].config.", want)
	}
	_, _, err := load(t, withServers("", "bootstrap: true", "role: agent, config: {tls-san+: [a]}"))
	expect.Error(t, err, failure.Input, "this node is an agent")
	_, _, err = load(t, withServers("", "bootstrap: true, config: {server: 'https://lb:9345'}"))
	expect.Error(t, err, failure.Input, "joins no server")
	_, _, err = load(t, withServers("server: 'https://lb:9345'", "bootstrap: true", "config: {server: null}"))
	expect.Error(t, err, failure.Input, "would start a cluster")
	_, _, err = load(t, minimal+"cluster: {nodes: [{name: a, config: {node-ip: '2001:db8::1'}}]}")
	expect.Error(t, err, failure.Input, "config.node-ip", "no IPv4 address")
}

func TestANullCannotTakeASharedSettingFromANode(t *testing.T) {
	if node := mustLoad(t, withServers("", "config: {ingress-controller: null, profile: null}")).Cluster.Nodes[0]; node.UnsetConfig != nil {
		t.Errorf("the node goes without %q", node.UnsetConfig)
	}
}

func TestANodeIPCompletesAnAddressAndIsWhereOthersJoin(t *testing.T) {
	p := mustLoad(t, withServers("", "config: {node-ip: 198.51.100.1}", "role: agent"))
	if got := configOf(t, p, "s2").Last("server"); got != "https://198.51.100.1:9345" {
		t.Errorf("the agent joins at %s", got)
	}
	dual := "network: {podCIDR: '10.8.0.0/16,fd00:8::/56', serviceCIDR: '10.9.0.0/16,fd00:9::/112'}\n"
	if got := configOf(t, mustLoad(t, withServers("", "config: {node-ip: '2001:db8::1'}")+dual), "s1").Last("node-ip"); got != "192.0.2.11,2001:db8::1" {
		t.Errorf("node-ip is %s", got)
	}
}

func TestSplitServersStartFromTheOneWithEtcd(t *testing.T) {
	for _, c := range []struct {
		common string
		nodes  []string
	}{
		{"", []string{"config: {" + planeOnly + "}", "config: {" + etcdOnly + "}"}},
		{"", []string{"config: {" + planeOnly + "}", "config: {disable-apiserver: true}"}},
		{"", []string{"config: {" + planeOnly + "}", "", "role: agent"}},
		{planeOnly, []string{"", "config: {disable-etcd: false}"}},
		{planeOnly, []string{"", "config: {disable-etcd: null, " + etcdOnly + "}"}},
		{"", []string{"config: {disable-scheduler: true}", "bootstrap: true, config: {" + etcdOnly + "}", ""}},
	} {
		p := mustLoad(t, withServers(c.common, c.nodes...))
		if joins := configOf(t, p, "s1").Last("server"); !p.Cluster.Nodes[1].Bootstrap || joins != "https://192.0.2.12:9345" {
			t.Errorf("with %q, s1 joins at %q", c.nodes, joins)
		}
	}
	// These join a cluster that has the other parts.
	mustLoad(t, withServers("", "config: {"+planeOnly+"}")+"  server: rke2.example.com\n")
	mustLoad(t, withServers("", "config: {"+planeOnly+", server: 'https://rke2.example.com:9345'}"))
	mustLoad(t, withServers("", "config: {disable-scheduler: true}")+"waive: [servers/scheduler]\n")
}

func TestServersThatWouldMakeNoClusterAreRefused(t *testing.T) {
	const external = "datastore-endpoint: 'http://db:2379'"
	for want, text := range map[string]string{
		"the bootstrap node must run etcd":       withServers("", "bootstrap: true, config: {"+planeOnly+"}", ""),
		"no node starts the cluster":             withServers("", "config: {"+planeOnly+"}"),
		"servers/apiserver":                      withServers("", "config: {"+etcdOnly+"}", "role: agent"),
		"servers/scheduler":                      withServers("", "config: {"+etcdOnly+"}", "config: {"+planeOnly+", disable-scheduler: true}"),
		"needs etcd or the API server":           withServers("", "", "config: {"+planeOnly+", "+etcdOnly+"}"),
		"at 192.0.2.12, which is the node":       withServers("", "bootstrap: true", "config: {"+planeOnly+"}") + "  server: 192.0.2.12\n",
		"at s2, which is the node itself":        withServers("", "bootstrap: true", "config: {server: 'https://s2:9345'}"),
		"disable-etcd: RKE2 refuses this":        withServers(external, "", "config: {"+planeOnly+"}"),
		"disable-apiserver: RKE2 refuses this":   withServers(external, "bootstrap: true", "config: {"+etcdOnly+"}"),
		"disable-etcd: write true or false":      withServers("", "bootstrap: true", "config: {disable-etcd: maybe}"),
		"disable-etcd+: this setting is true or": withServers("", "bootstrap: true", "config: {disable-etcd+: true}"),
	} {
		_, _, err := load(t, text)
		expect.Error(t, err, failure.Input, want)
	}
}

func TestNodesThatNameTheirServerNeedNoOtherJoinAddress(t *testing.T) {
	p := mustLoad(t, minimal+"cluster: {nodes: [{name: e, config: {"+etcdOnly+"}}, {name: c, config: {"+planeOnly+", server: 'https://e:9345'}}]}")
	if first, joins := configOf(t, p, "e").Last("server"), configOf(t, p, "c").Last("server"); first != "" || joins != "https://e:9345" {
		t.Errorf("e joins at %q, and c at %q", first, joins)
	}
	// The others may join at a server that itself joins the bootstrap node.
	mustLoad(t, withServers("", "bootstrap: true", "config: {"+planeOnly+", server: 'https://s1:9345'}")+"  server: 192.0.2.12\n")
}

func TestASettingThatOnlyServersWithoutItsComponentHaveIsRefused(t *testing.T) {
	servers := func(etcd, plane string) string {
		return withServers("etcd-arg: [a=1]", "config: {"+etcdOnly+", "+etcd+"}", "config: {"+planeOnly+", "+plane+"}")
	}
	for name, text := range map[string]string{
		"setting/etcd-s3":            servers("", "etcd-s3: true"),
		"setting/etcd-snapshot-dir":  servers("etcd-snapshot-dir: /a", "etcd-snapshot-dir: /b"),
		"setting/kube-apiserver-arg": servers("kube-apiserver-arg+: [a=1]", ""),
		"setting/audit-policy-file":  servers("audit-policy-file: /a", ""),
	} {
		_, _, err := load(t, text)
		expect.Error(t, err, failure.Input, "RKE2 would ignore this", name)
		mustLoad(t, text+"waive: ["+name+"]\n")
	}
	const shared = "etcd-s3: true, kube-apiserver-arg: [a=1]"
	mustLoad(t, servers(shared, shared))
	mustLoad(t, servers("etcd-arg+: [b=2]", "etcd-arg: null, kube-scheduler-arg: [a=1]"))
}
