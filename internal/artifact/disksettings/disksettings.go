// Package disksettings defines the document in a disk's root by which the build tells first boot what is left to do.
package disksettings

import (
	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/pkg/store"
)

// Version is the newest version of the document.
const Version = 1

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
