// Package disksettings defines the document in a disk's root by which the build tells first boot what is left to do.
package disksettings

import (
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/pkg/store"
)

// The first and the newest version of the document.
const (
	PlainVersion = 1
	Version      = 2
)

// VersionFor returns PlainVersion unless a first boot of that version would set up a node of this bundle wrongly.
func VersionFor(c bundle.Config) int {
	ownConfig := slices.ContainsFunc(c.Cluster.Nodes, func(n inventory.Node) bool { return len(n.Config) > 0 })
	if c.Sites != nil || len(c.Secrets) > 0 || ownConfig || len(c.Cluster.Networks()) > 0 ||
		slices.ContainsFunc(c.Entries, func(e bundle.Entry) bool { return e.Template }) {
		return Version
	}
	return PlainVersion
}

// Manager is the service that configures a base's network.
type Manager string

// The network managers that a base may have.
const (
	Networkd       Manager = "systemd-networkd"
	NetworkManager Manager = "NetworkManager"
)

// Settings is the content of bootspec.SettingsFile.
type Settings struct {
	Version int          `json:"version"`
	Digest  store.Digest `json:"digest"`
	// Bundle lists only the entries that first boot must create. Their content is in bootspec.ContentDir.
	Bundle bundle.Config `json:"bundle"`
	// Baked lists the bundle's entries that the root itself holds under /etc.
	Baked   []bundle.Entry `json:"baked,omitempty"`
	Network Manager        `json:"network"`
	// Hosts is the root's own /etc/hosts.
	Hosts string `json:"hosts,omitempty"`
	// NotBefore is when the base was made, in Unix time. A clock that reads earlier is wrong.
	NotBefore int64 `json:"notBefore,omitempty"`
	OSVersion int64 `json:"osVersion,omitempty"`
	// HealthSeconds is how long a trial of this root may take.
	HealthSeconds int64 `json:"healthSeconds,omitempty"`
}
