package bake

import (
	"io/fs"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// maxUnitName is the longest file name. /init stops the boot if it cannot write a mount's unit.
const maxUnitName = 255

// volatile lists the directories that are mounted afresh at each boot.
var volatile = []string{"/dev", "/proc", "/run", "/sys", "/tmp"}

// mounts decides which directories are on the data partition, and creates every mount point.
func (b *baker) mounts() error {
	for name, perm := range map[string]fs.FileMode{"/root": 0o700, "/tmp": 0o777 | fs.ModeSticky} {
		if b.root.Lstat(name) == nil {
			b.put(name, fstree.Dir(perm))
		}
	}
	// CNI providers install their plugins in /opt/cni even if the bundle's plugins are elsewhere.
	wanted := append([]string{"/var", "/home", "/root", "/opt/cni"}, b.Writable...)
	if cni := b.Platform.CNI; cni != nil {
		wanted = append(wanted, cni.Root)
	}
	// A volume is mounted over a writable directory, which is where a root that lacks the volume keeps its data.
	for _, volume := range b.Volumes {
		wanted = append(wanted, volume.Path)
	}
	var dirs []string
	for _, name := range wanted {
		dir, err := b.root.Resolve(name)
		if err == nil {
			_, err = b.root.MkdirAll(dir)
		}
		switch {
		case err != nil:
			return failure.Input.Errorf("%s cannot be a writable directory in this base: %w", name, err)
		case !path.IsAbs(name), rootdir.Within(dir, volatile...):
			return failure.Input.Errorf("%s cannot be kept on the data partition; choose a directory such as /srv/data", name)
		case rootdir.Within(bootspec.Dir, dir), rootdir.Within(dir, bootspec.Dir, "/usr/bin", "/usr/sbin", "/usr/lib/systemd", "/usr/lib/modules"):
			return failure.Input.Errorf("%s cannot be writable, since the node runs from there; choose a directory that holds only data", name)
		case !rootdir.Within(dir, "/etc"):
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	for _, dir := range dirs {
		if rootdir.Within(dir, b.writable...) {
			continue
		}
		if unit := bootspec.Escape(dir) + ".mount"; len(unit) > maxUnitName {
			return failure.Input.Errorf("%.80q cannot be writable: systemd's name for its mount would have %d bytes, and may have %d; choose a shorter path, or a directory above it", dir, len(unit), maxUnitName)
		}
		b.writable = append(b.writable, dir)
	}
	for _, dir := range append([]string{"/etc"}, volatile...) {
		if _, err := b.root.MkdirAll(dir); err != nil {
			return failure.Input.Errorf("the base has no place to mount %s: %w", dir, err)
		}
	}
	b.writeJSON(bootspec.MountsFile, 0o644, bootspec.Mounts{Version: bootspec.Version, Writable: b.writable, Volumes: b.Volumes, Encryption: b.Encryption})
	return nil
}
