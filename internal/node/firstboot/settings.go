package firstboot

import (
	"encoding/json"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

// Paths in the read-only root.
const (
	// SettingsFile is what Bake tells FirstBoot.
	SettingsFile = bootspec.Dir + "/settings.json"
	// ContentDir holds each file of the bundle under its digest.
	ContentDir = bootspec.Dir + "/content"
)

const settingsVersion = 1

// manager is the service that runs a base's network.
type manager string

const (
	networkd       manager = "systemd-networkd"
	networkManager manager = "NetworkManager"
)

type settings struct {
	Version int          `json:"version"`
	Digest  store.Digest `json:"digest"`
	// Bundle has only the entries that a node makes for itself. Their content is in ContentDir.
	Bundle bundle.Config `json:"bundle"`
	// Baked lists the entries that the root has under /etc.
	Baked   []bundle.Entry `json:"baked,omitempty"`
	Network manager        `json:"network"`
	// Hosts is the root's own /etc/hosts.
	Hosts string `json:"hosts,omitempty"`
	// NotBefore is when the base was made, in seconds since 1970.
	NotBefore int64 `json:"notBefore,omitempty"`
	OSVersion int64 `json:"osVersion,omitempty"`
	// HealthSeconds is 0 in a root that takes no part in upgrades.
	HealthSeconds int64 `json:"healthSeconds,omitempty"`
}

func readSettings(disk *rootdir.Chroot) (settings, error) {
	data, err := disk.ReadFile(SettingsFile)
	if rootdir.Absent(err) {
		return settings{}, failure.Input.Errorf("this machine has no %s, so it does not run from a disk that bundler built; use apply", SettingsFile)
	} else if err != nil {
		return settings{}, failure.Input.Errorf("%w; run this as root", err)
	}
	var s settings
	err = json.Unmarshal(data, &s)
	if s.Version > settingsVersion {
		return settings{}, failure.Input.Errorf("%s has version %d, but this program reads up to %d; build the disk with a bundler and a bundler-node of one release", SettingsFile, s.Version, settingsVersion)
	}
	if err != nil || s.Version < 1 || s.Digest == "" {
		return settings{}, failure.Verification.Errorf("%s is damaged; flash the disk again", SettingsFile)
	}
	return s, nil
}
