package profile

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// readNodeConfig reads the settings of one node, whose other keys have been read.
func (p *Profile) readNodeConfig(v value, node *inventory.Node, taken distinct) {
	for key, setting := range v.Pairs() {
		name := strings.TrimSuffix(key.Raw(), "+")
		switch reason := notForOneNode(name, *node); {
		case key.Raw() == "node-name" && !setting.IsMap() && strings.EqualFold(readSetting(setting).Text(), node.Name):
			// This only repeats the name of the entry.
		case reason != "":
			// A null may only undo what an extended profile gave the node.
			if setting.IsSet() || p.setsForRole(name, node.Role) {
				key.Errorf("%s", reason)
			}
		case setting.IsSet():
			checkComponentSwitch(key, setting)
		case name == key.Raw():
			if finding, misspelt := MisspeltSetting(name); misspelt {
				p.refuseAt(key, finding)
			}
			node.UnsetConfig = append(node.UnsetConfig, name)
		}
	}
	slices.Sort(node.UnsetConfig)
	if config := p.readConfig(v); len(config) > 0 {
		node.Config = config
	}
	p.checkNodeConfig(v, *node, taken)
}

// checkNodeConfig refuses a node's own settings that conflict with the rest of the inventory.
func (p *Profile) checkNodeConfig(v value, node inventory.Node, taken distinct) {
	for _, key := range []string{"node-ip", "node-ip+"} {
		for _, text := range node.Config[key].Fields() {
			checkNodeIP(v.Get(key), text, node, p.Network, taken)
		}
	}
	for _, key := range []string{"node-label", "node-label+"} {
		for _, label := range node.Config[key].Fields() {
			name, text, _ := strings.Cut(label, "=")
			if other, both := node.Labels[name]; both && other != text {
				v.Get(key).Errorf("the node's labels give %s another value; remove one of the two", name)
			}
		}
	}
	if slices.Contains(node.UnsetConfig, "server") && p.setsForRole("server", node.Role) && !node.Bootstrap {
		v.Get("server").Errorf("without a server to join, the node would start a cluster; set bootstrap: true if it should")
	}
}

// setsForRole reports whether nodes of a role have a setting before their own config is laid over it.
func (p *Profile) setsForRole(name string, role rke2.Role) bool {
	_, plain := p.RKE2.Config[name]
	_, appended := p.RKE2.Config[name+"+"]
	return (plain || appended || slices.Contains(networkKeys, name)) && (role == rke2.Server || !rke2.ServerOnly(name))
}

// notForOneNode says why a node cannot have a setting of its own, or returns "".
func notForOneNode(name string, node inventory.Node) string {
	switch {
	case slices.Contains(networkKeys, name):
		return "the whole cluster shares this setting; set it in network"
	case slices.Contains(rke2.BundleKeys(), name), slices.Contains(rke2.ImageKeys(), name):
		return "this setting decides what the bundle must hold, so it cannot differ between nodes; set it in the profile's rke2.config"
	case slices.Contains(rke2.CriticalKeys(), name):
		return "RKE2 does not let a server join if it differs from the others in this setting; set it in rke2.config"
	case slices.Contains(rke2.ClusterKeys(), name):
		return "this setting affects the whole cluster, so servers that differ in it would work against each other; set it in rke2.config"
	case name == "node-name", name == "with-node-id", name == "node-name-from-cloud-provider-metadata":
		return "a listed node has the name of its entry; remove this, and change name instead"
	case strings.HasPrefix(name, "cluster-reset"):
		return "RKE2 would reset etcd at every start, and then exit; remove this, and pass it to `rke2 server` once"
	case node.Role == rke2.Agent && rke2.ServerOnly(name):
		return "only a server reads this setting, and this node is an agent; remove it, or set role: server"
	}
	return ""
}

func checkNodeIP(v value, text string, node inventory.Node, network Network, taken distinct) {
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.Zone() != "" || !ip.IsGlobalUnicast() {
		v.Errorf("%.60q is not an address that other nodes can reach, such as 192.0.2.10, without a prefix length", text)
		return
	}
	if !slices.ContainsFunc(node.Addresses(), func(own netip.Prefix) bool { return own.Addr() == ip }) {
		taken.claim(v, "address", ip.String())
		checkOutside(v, ip, network)
	}
}

// checkNodeFamilies requires a node IP of each family of the pod network, if the node is given any.
func (p *Profile) checkNodeFamilies(v value, node inventory.Node) {
	at := v.Get("address")
	if len(node.Config.Appended("node-ip")) > 0 {
		at = v.Get("config").Get("node-ip")
	}
	if len(node.IPs()) > 0 && len(p.Network.PodCIDR) > 0 {
		id := inventory.Identity{Address: node.Address, SecondAddress: node.SecondAddress, Own: node.Config, Unset: node.UnsetConfig}
		checkFamilies(at, id.Config(p.RKE2.Config, false)["node-ip"], p.Network)
	}
}
