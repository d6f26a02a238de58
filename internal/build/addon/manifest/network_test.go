package manifest_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/spec/profile"
)

const (
	dualStack   = `podCIDR: [10.42.0.0/16, "fd00:42::/56"], serviceCIDR: [10.43.0.0/16, "fd00:43::/112"]`
	tolerations = "tolerations: [{key: edge, value: 'yes', effect: NoExecute, tolerationSeconds: 0}]"
)

func network(t *testing.T, settings string) profile.Network {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.yaml")
	if err := os.WriteFile(path, []byte("apiVersion: bundler/v1\nname: edge\nrke2: {version: 1.34.3}\nnetwork: {"+settings+"}\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	p, _, err := profile.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return p.Network
}

func TestKnobsBecomeTheProvidersValues(t *testing.T) {
	t.Parallel()
	var all []byte
	for _, settings := range []string{
		"provider: canal",
		"provider: canal, mtu: 1400, autodetection: 'interface=eth.*,en.*', failurePolicy: abort",
		"provider: canal, mtu: 1400, encapsulation: wireguard, " + dualStack,
		"provider: canal, mtu: 1400, values: {flannel: {backend: host-gw}, calico: {vethuMTU: 1400, resources: null}}",
		"provider: calico, mtu: 1400, encapsulation: ipip, autodetection: kubernetes-internal-ip, reporting: false, " + tolerations,
		"provider: calico, encapsulation: vxlan, autodetection: 'cidr=192.0.2.0/24,2001:db8::/32', " + dualStack,
		"provider: calico, autodetection: can-reach=192.0.2.1, " + dualStack,
		"provider: calico, autodetection: skip-interface=eth0, values: {installation: {calicoNetwork: {ipPools: [{cidr: 10.42.0.0/16}]}}}",
		"provider: cilium, mtu: 1400, encapsulation: geneve, values: {operator: {replicas: 1}}, " + tolerations,
		"provider: flannel, mtu: 1400, encapsulation: vxlan, autodetection: interface=eth1, " + tolerations,
		"provider: flannel, mtu: 1400, autodetection: can-reach=192.0.2.1, values: {flannel: {backend: wireguard}}, " + dualStack,
	} {
		n := network(t, settings)
		name, data, err := manifest.NetworkConfig(n)
		if err != nil || name != "rke2-"+string(n.Provider)+"-config.yaml" {
			t.Fatalf("%s: got %s, %v", settings, name, err)
		}
		all = append(all, "---\n# "+settings+"\n"+string(data)...)
	}
	golden(t, "network.yaml", all)
}

func TestUntunedNetworkHasNoValues(t *testing.T) {
	t.Parallel()
	if values, err := manifest.NetworkValues(network(t, "provider: cilium")); values != nil || err != nil {
		t.Errorf("got %v, %v", values, err)
	}
	if _, data, err := manifest.NetworkConfig(network(t, "provider: none")); data != nil || err != nil {
		t.Errorf("got %s, %v", data, err)
	}
}

func TestKnobThatWouldHaveNoEffectIsRefused(t *testing.T) {
	t.Parallel()
	for settings, reason := range map[string]string{
		"mtu: 1400, values: {calico: {vethuMTU: 1300}}":                                                        "calico.vethuMTU would undo network.mtu",
		"mtu: 1400, values: {flannel: null}":                                                                   "flannel would undo network.mtu",
		"autodetection: interface=eth1, values: {flannel: {iface: eth0}}":                                      "flannel.iface would undo",
		"values: {global: {clusterCIDRv4: 10.0.0.0/16}}":                                                       "set network.podCIDR instead",
		"provider: flannel, mtu: 1400, values: {flannel: {backend: host-gw}}":                                  "flannel.backend would undo network.mtu",
		"provider: flannel, values: {flannel: {tolerations: []}}, " + tolerations:                              "would undo network.tolerations",
		"provider: cilium, encapsulation: vxlan, values: {routingMode: native}":                                "routingMode would undo",
		"provider: calico, encapsulation: ipip, " + dualStack:                                                  "ipip cannot carry the IPv6 network",
		"provider: calico, autodetection: 'can-reach=2001:db8::1'":                                             "not of the address family",
		"provider: calico, mtu: 1400, values: {installation: {enabled: false}}":                                "installation.enabled false",
		"provider: calico, encapsulation: vxlan, values: {installation: {calicoNetwork: {ipPools: [{a: b}]}}}": "ipPools would undo network.encapsulation",
	} {
		_, _, err := manifest.NetworkConfig(network(t, settings))
		refused(t, err, reason)
	}
}

func TestCanalsPodsFitAWireGuardTunnelUnlessTheirMTUIsGiven(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]int64{
		"encapsulation: wireguard":                                     1420,
		"values: {flannel: {backend: wireguard}}":                      1420,
		"encapsulation: wireguard, values: {calico: {vethuMTU: 8920}}": 8920,
	} {
		values, err := manifest.NetworkValues(network(t, settings))
		if calico, _ := values["calico"].(profile.Values); err != nil || calico["vethuMTU"] != want {
			t.Errorf("%s: got %v, %v", settings, values, err)
		}
	}
}
