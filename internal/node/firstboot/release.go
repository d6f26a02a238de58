package firstboot

import (
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/disksettings"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func readSettings(disk *rootdir.Chroot) (s disksettings.Settings, err error) {
	file := nodestate.File{
		Path: bootspec.SettingsFile, Version: disksettings.Version,
		IfNewer: "build the disk with a bundler and a bundler-node of one release", IfDamaged: "flash the disk again",
	}
	if err = file.Read(disk, &s, func() bool { return s.Digest != "" }); err == nil && !file.Exists() {
		err = failure.Input.Errorf("this machine has no %s, so it does not run from a disk that bundler built; use apply", bootspec.SettingsFile)
	}
	return s, err
}

// Release describes a root, from its settings file.
type Release struct {
	Digest    store.Digest
	Name      string
	Arch      rke2.Arch
	RKE2      rke2.Version
	Install   rke2.Install
	OSVersion int64
	// DropIns are the paths that the root brings to config.yaml.d.
	DropIns       []string
	HealthTimeout time.Duration
	// Archives maps each path under agent/images to the file in the root that holds the archive.
	Archives map[string]string
}

// ReadRelease describes the root that disk holds, which need not be the running one.
func ReadRelease(disk *rootdir.Chroot) (Release, error) {
	s, err := readSettings(disk)
	r := Release{
		Digest: s.Digest, Name: s.Bundle.Name, Arch: s.Bundle.Arch, RKE2: s.Bundle.RKE2.Version, Install: s.Bundle.RKE2.Install,
		OSVersion: s.OSVersion, HealthTimeout: time.Duration(s.HealthSeconds) * time.Second, Archives: map[string]string{},
	}
	for _, entry := range slices.Concat(s.Bundle.Entries, s.Baked) {
		if path.Dir(entry.Path) == rke2.ConfigFile+".d" {
			r.DropIns = append(r.DropIns, entry.Path)
		}
		if entry.Type == layout.Symlink && rootdir.Beneath(entry.Path, layout.ImagesDir) && path.Base(path.Dir(entry.Link)) == path.Base(bootspec.ContentDir) {
			r.Archives[entry.Path] = bootspec.ContentDir + "/" + path.Base(entry.Link)
		}
	}
	return r, err
}

// IdentityIn returns the identity that FirstBoot would give this machine in a root with the bundle next, which
// must be what tailor.Config returned for the root's site file.
func IdentityIn(next *bundle.Config, h *host.Host) (inventory.Identity, error) {
	stored := storedIdentity(h.Chroot())
	return next.Cluster.Identify(stored.Node, stored.Role, next.RKE2.Role, factsOf(h))
}

// ReadBooted returns the disk, partitions and root that /init booted from.
func ReadBooted(disk *rootdir.Chroot) (booted bootspec.Booted, err error) {
	data, err := disk.ReadFile(bootspec.BootedFile)
	if err == nil && (json.Unmarshal(data, &booted) != nil || booted.Devices[bootspec.ESP] == "") {
		err = errors.New(bootspec.BootedFile + " names no ESP")
	}
	return booted, err
}

// Failure returns why FirstBoot failed in this boot, or "".
func Failure(h *host.Host) string {
	return strings.ReplaceAll(strings.TrimPrefix(h.Chroot().Text(bootspec.NoticeFile), noticePrefix), `\\`, `\`)
}
