// Package cluster is the inventory of a cluster's nodes, and the rules by which
// a machine finds its own identity in it.
package cluster

import (
	"net/netip"

	"github.com/bundler/bundler/internal/rke2"
)

// JoinPort is where a server lets other nodes join. It is not the API server's 6443.
const JoinPort = "9345"

// Inventory lists the nodes that one bundle serves.
type Inventory struct {
	// Server is the host name or address at which nodes join; "" for a cluster of one.
	Server string `json:"server,omitempty"`
	// Labels go on every node, listed or not. A value may name facts.
	Labels map[string]string `json:"labels,omitempty"`
	Nodes  []Node            `json:"nodes,omitempty"`
}

// Node is one machine.
type Node struct {
	Name      string            `json:"name"`
	Role      rke2.Role         `json:"role"`
	Bootstrap bool              `json:"bootstrap,omitempty"`
	MAC       string            `json:"mac,omitempty"` // lower case, with colons
	Address   netip.Prefix      `json:"address,omitzero"`
	Gateway   netip.Addr        `json:"gateway,omitzero"`
	Labels    map[string]string `json:"labels,omitempty"`
	Taints    []string          `json:"taints,omitempty"` // key=value:Effect
}
