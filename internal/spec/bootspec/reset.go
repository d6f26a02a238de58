package bootspec

import "github.com/bundler/bundler/internal/spec/rke2"

// DataDir is where the data partition is mounted on a running node.
const DataDir = "/run/bundler/data"

// A reset passes through these paths, which are relative to DataDir.
const (
	// ResetDir is where /init moves everything before it deletes it.
	ResetDir = "reset"
	// ResetOrder holds Reset. Once it exists, the next boot resets the node.
	ResetOrder = ResetDir + "/order.json"
	// ResetDone is what /init renames ResetOrder to. First boot removes it when it has restored what the file holds.
	ResetDone = "after-reset.json"
)

// Reset is what a node keeps through a reset.
type Reset struct {
	Version int `json:"version"`
	// Password is the hash of the console password.
	Password string `json:"password,omitempty"`
	// Cluster says that the node was a server of a cluster that may have others, and so must not start one unasked.
	Cluster bool `json:"cluster,omitempty"`
	// Volumes are those that stay the node's, by path.
	Volumes map[string]OwnedVolume `json:"volumes,omitempty"`
	// Site is the node's site file, if the running root would refuse the one that was flashed.
	Site string `json:"site,omitempty"`
	// Node and Role are the node's present ones, if cluster.nodes no longer allows those that were flashed.
	Node string    `json:"node,omitempty"`
	Role rke2.Role `json:"role,omitempty"`
}
