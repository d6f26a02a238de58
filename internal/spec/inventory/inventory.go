// Package inventory lists a cluster's nodes, and works out which of them a machine is and how to configure it.
package inventory

import (
	"net"
	"net/netip"
	"slices"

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
	// Config holds RKE2's settings for this node alone.
	Config rke2.Config `json:"config,omitempty"`
}

// Addresses returns the node's addresses, with the cluster's primary family first.
func (n Node) Addresses() []netip.Prefix { return valid(n.Address, n.SecondAddress) }

func valid(addresses ...netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(addresses, func(address netip.Prefix) bool { return !address.IsValid() })
}

// host is how other nodes reach this one.
func (n Node) host() string {
	if n.Address.IsValid() {
		return n.Address.Addr().String()
	}
	return n.Name
}
