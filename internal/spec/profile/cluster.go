package profile

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const labelsDoc = "A value may contain {{dmi.vendor}}, {{dmi.product}}, {{dmi.serial}} or {{dmi.asset}}."

var clusterShape = object("cluster", "The cluster's inventory. Each machine looks itself up here when the bundle is applied.",
	text("server", "The host name or address at which nodes join. Default: the bootstrap node's address."),
	short(mapOf("labels", "Labels for every node. "+labelsDoc, text("", ""))),
	netplanShape("The wired network of every node of a disk, in a subset of netplan's version 2."),
	named("nodes", "The cluster's machines. One is matched by --node, then by MAC, then by host name.",
		text("name", "The node's name in Kubernetes."),
		text("role", "The node's role. Default: server for the bootstrap node, and otherwise rke2.role.", "server", "agent"),
		boolean("bootstrap", "Marks the one server that starts the cluster. Default: the only server that runs etcd, unless cluster.server is another host."),
		text("mac", "The MAC address of any of the node's network interfaces. Default: the first that its network matches."),
		texts("address", "The node's IP address with its prefix length, such as 192.0.2.10/24. A dual-stack node has one of each family."),
		text("gateway", "The router to use for a default route, if the node has none."),
		short(mapOf("labels", "Labels for this node. "+labelsDoc, text("", ""))),
		listOf("taints", "The node's taints, each as key=value:Effect or as a map.", short(object("", "",
			text("key", "The taint's key."), text("value", "The taint's value."), text("effect", "The taint's effect.", inventory.Effects()...),
		))),
		free("config", "Settings for this node's config.yaml, laid over rke2.config. A key that ends in + appends, and null removes a setting."),
		netplanShape("This node's network, laid over cluster.network. With either, address only names the node IP."),
	),
)

func readCluster(v value, p *Profile) inventory.Inventory {
	inv := inventory.Inventory{Server: joinHost(v.Get("server")), Labels: labels(v.Get("labels"))}
	if server, err := netip.ParseAddr(inv.Server); err == nil {
		checkOutside(v.Get("server"), server, p.Network)
	}
	items := objects(v.Get("nodes"))
	taken := distinct{}
	for _, item := range items {
		inv.Nodes = append(inv.Nodes, readNode(item, p, taken))
	}
	p.readNetworks(v, items, &inv, taken)
	// Sites may complete the inventory, and each is checked with its own.
	if !p.HasSites() {
		p.chooseBootstrap(v, items, &inv)
		p.checkServers(v.Get("nodes"), items, inv)
		p.checkIdleSettings(items, inv.Nodes)
	}
	return inv
}

// chooseBootstrap ensures that exactly one node starts the cluster and that the others have its address, or else that
// all nodes join an existing cluster.
func (p *Profile) chooseBootstrap(v value, items []value, inv *inventory.Inventory) {
	first, servers := -1, p.bootstrapCandidates(inv.Nodes)
	for i, node := range inv.Nodes {
		if node.Bootstrap && first >= 0 {
			items[i].Get("bootstrap").Errorf("%s is the bootstrap node already, at %s; two would start two clusters", inv.Nodes[first].Name, items[first].At())
		} else if node.Bootstrap {
			first = i
		}
	}
	joins := inv.Server != "" || p.RKE2.Config["server"].Text() != "" ||
		!slices.ContainsFunc(inv.Nodes, func(n inventory.Node) bool { return !namesServer(n) })
	if first < 0 && len(servers) == 1 && !items[servers[0]].Get("bootstrap").IsSet() {
		only := &inv.Nodes[servers[0]]
		if !joins || only.IsAt(inv.Server) {
			first, only.Bootstrap = servers[0], true
		}
	}
	switch {
	case len(items) == 0:
	case first < 0 && !joins:
		v.Get("nodes").Errorf("no node starts the cluster; set bootstrap: true on one server, or cluster.server to join a cluster that exists")
	case first < 0 && len(servers) > 0:
		v.Get("nodes").Warnf("no node has bootstrap: true, so all of them wait to join a cluster that exists")
	case joins:
	case len(inv.Nodes[first].IPs()) > 0:
		inv.Server = inv.Nodes[first].Host()
	case slices.ContainsFunc(inv.Nodes, func(n inventory.Node) bool { return !n.Bootstrap && !namesServer(n) }):
		items[first].Get("address").Errorf("missing; the other nodes join at the bootstrap node's address, unless cluster.server is set")
	}
}

func joinHost(v value) string {
	host := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(v.Text()), "https://"), "/")
	if name, port, err := net.SplitHostPort(host); err == nil && !strings.ContainsAny(host, "/@") {
		host = name
		if port != inventory.JoinPort {
			v.Errorf("nodes join on port %s, not %.10s; give the host alone", inventory.JoinPort, port)
		}
	}
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && ip.Zone() == "" {
		return ip.Unmap().String()
	}
	host = strings.TrimSuffix(host, ".")
	if v.IsSet() && !isHostName(host) {
		v.Errorf("this is not a host name or address, such as rke2.example.com or 192.0.2.10")
	}
	return host
}

func readNode(v value, p *Profile, taken distinct) inventory.Node {
	name := v.Get("name")
	node := inventory.Node{
		Name: strings.TrimSuffix(strings.ToLower(name.Text()), "."), Bootstrap: v.Get("bootstrap").Bool(),
		MAC: mac(v.Get("mac")), Labels: labels(v.Get("labels")),
	}
	if required(name, "name the node") && !inventory.IsDNSName(node.Name) {
		name.Errorf("%.80q cannot name a node; use letters, digits, - and . as in a host name", name.Text())
	}
	taken.claim(name, "name", node.Name)

	defaultRole := p.RKE2.Role
	if node.Bootstrap {
		defaultRole = rke2.Server
	}
	node.Role = role(v.Get("role"), defaultRole)
	if node.Bootstrap && node.Role != rke2.Server {
		v.Get("bootstrap").Errorf("only a server can start the cluster")
	}
	if node.MAC != "" {
		taken.claim(v.Get("mac"), "MAC", node.MAC)
	}
	readAddresses(v.Get("address"), &node, p, taken)
	p.readNodeConfig(v.Get("config"), &node, taken)
	p.checkNodeFamilies(v, node)
	node.Gateway = gateway(v.Get("gateway"), node.Addresses())
	node.Taints = each(v.Get("taints"), func(item value) string {
		if item.IsMap() {
			return parseTaint(item, item.Get("key").Text()+"="+item.Get("value").Text()+":"+item.Get("effect").Text())
		}
		return parseTaint(item, item.Text())
	})
	return node
}

// labels reads a map, or a list of key=value as in RKE2's config.yaml.
func labels(v value) map[string]string {
	if v.IsEmpty() {
		return nil
	}
	all := map[string]string{}
	for key, label := range v.Pairs() {
		if label.IsSet() {
			all[key.Text()] = checkLabel(key, key.Text(), label.Text())
		}
	}
	if !v.IsMap() {
		for _, item := range v.Items() {
			key, label, _ := strings.Cut(item.Text(), "=")
			all[key] = checkLabel(item, key, label)
		}
	}
	return all
}

func checkLabel(v value, key, label string) string {
	if err := inventory.CheckLabel(key, label); err != nil {
		v.Errorf("%v", err)
	}
	return label
}

func parseTaint(v value, text string) string {
	pair, effect, _ := strings.Cut(text, ":")
	key, label, _ := strings.Cut(pair, "=")
	taint, err := inventory.Taint(key, label, effect)
	if err != nil {
		v.Errorf("%v", err)
	}
	return taint
}

// checkAgainstCluster refuses settings in rke2.config that conflict with the cluster section.
func checkAgainstCluster(config value, p *Profile) {
	if len(p.Cluster.Nodes) > 1 {
		refuse(config, "every node would get this same value; set name and address in cluster.nodes", "node-name", "node-ip")
	}
	if !slices.ContainsFunc(p.Cluster.Nodes, func(n inventory.Node) bool { return len(n.IPs()) > 0 }) {
		checkFamilies(config.Get("node-ip"), p.RKE2.Config["node-ip"], p.Network)
	}
	if server := config.Get("server"); server.IsSet() && p.Cluster.Server != "" {
		server.Errorf("cluster.server already says that nodes join at %s; remove one of them", p.Cluster.Server)
	}
}
