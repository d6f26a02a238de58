// Package inventory lists a cluster's nodes, and works out which of them a machine is and how to configure it.
package inventory

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/netplan"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// JoinPort is where a server lets other nodes join. It is not the API server's 6443.
const JoinPort = "9345"

// JoinURL returns the value of RKE2's `server` setting for a host name or address.
func JoinURL(host string) string { return "https://" + net.JoinHostPort(host, JoinPort) }

// Inventory lists the nodes that one bundle serves.
type Inventory struct {
	// Server is the host name or address at which nodes join; "" for a cluster of one.
	Server string `json:"server,omitempty"`
	// Labels apply to every node, listed or not. A value may contain facts, such as {{dmi.vendor}}.
	Labels map[string]string `json:"labels,omitempty"`
	Nodes  []Node            `json:"nodes,omitempty"`
	// Network is that of a machine which is not listed.
	Network netplan.Network `json:"network,omitempty"`
}

// Networks returns the network of each node that has one, and that of a machine which is not listed.
func (inv Inventory) Networks() []netplan.Network {
	all := []netplan.Network{inv.Network}
	for _, node := range inv.Nodes {
		all = append(all, node.Network)
	}
	return slices.DeleteFunc(all, func(n netplan.Network) bool { return len(n) == 0 })
}

// Node is one machine.
type Node struct {
	Name      string       `json:"name"`
	Role      rke2.Role    `json:"role"`
	Bootstrap bool         `json:"bootstrap,omitempty"`
	MAC       string       `json:"mac,omitempty"` // lower case, with colons
	Address   netip.Prefix `json:"address,omitzero"`
	// SecondAddress is a dual-stack node's address of the other family.
	SecondAddress netip.Prefix      `json:"secondAddress,omitzero"`
	Gateway       netip.Addr        `json:"gateway,omitzero"`
	Labels        map[string]string `json:"labels,omitempty"`
	Taints        []string          `json:"taints,omitempty"` // key=value:Effect
	// Config holds RKE2's settings for this node alone, and UnsetConfig names those of its role that it goes without.
	Config      rke2.Config `json:"config,omitempty"`
	UnsetConfig []string    `json:"unsetConfig,omitempty"`
	// Network is the node's whole network, with what it shares with others. If it has one, Address only names its IP.
	Network netplan.Network `json:"network,omitempty"`
}

// Settings lays the node's own settings over those of its role.
func (n Node) Settings(base rke2.Config) rke2.Config { return base.Overlay(n.Config, n.UnsetConfig) }

// IPs returns the addresses under which the cluster knows the node. A node-ip in its own settings takes the place of
// its address of the same family.
func (n Node) IPs() []string {
	own := n.Config.Appended("node-ip")
	var ips []string
	for _, address := range n.Addresses() {
		ip := address.Addr().String()
		if i := slices.IndexFunc(own, func(other string) bool { return sameFamily(ip, other) }); i >= 0 {
			ip = own[i]
			own = slices.Delete(own, i, i+1)
		}
		ips = append(ips, ip)
	}
	return append(ips, own...)
}

// OwnHosts lists the names and addresses at the site that the node's own settings mention.
func (n Node) OwnHosts() (hosts []string) {
	for _, key := range []string{"node-ip", "node-external-ip", "server", "tls-san"} {
		hosts = append(hosts, n.Config.Appended(key)...)
	}
	return hosts
}

func sameFamily(a, b string) bool { return strings.Contains(a, ":") == strings.Contains(b, ":") }

// Addresses returns the node's addresses, with the cluster's primary family first.
func (n Node) Addresses() []netip.Prefix { return valid(n.Address, n.SecondAddress) }

func valid(addresses ...netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(addresses, func(address netip.Prefix) bool { return !address.IsValid() })
}

// Host is how other nodes reach this one.
func (n Node) Host() string {
	if ips := n.IPs(); len(ips) > 0 {
		return ips[0]
	}
	return n.Name
}

// hosts lists the node's node IPs and its addresses. An item may be repeated.
func (n Node) hosts() []string {
	hosts := n.IPs()
	for _, address := range n.Addresses() {
		hosts = append(hosts, address.Addr().String())
	}
	return hosts
}

// IsAt reports whether host is the node's name or one of its addresses.
func (n Node) IsAt(host string) bool { return host == n.Name || slices.Contains(n.hosts(), host) }

// OnlyEtcd reports whether other servers are listed, and the named one alone runs etcd. base holds a server's settings.
func (inv Inventory) OnlyEtcd(name string, base rke2.Config) bool {
	servers := inv.where(func(n Node) bool { return n.Role == rke2.Server })
	return len(servers) > 1 && !slices.ContainsFunc(servers, func(n Node) bool { return n.Settings(base).Runs(rke2.Etcd) != (n.Name == name) })
}
