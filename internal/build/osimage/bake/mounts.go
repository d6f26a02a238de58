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

// maxUnitName is also the longest name of a file, and /init stops if it cannot write a mount's unit.
const maxUnitName = 255

// volatile folders are mounted at each boot, and keep nothing.
var volatile = []string{"/dev", "/proc", "/run", "/sys", "/tmp"}

// mounts settles which folders are on the data partition, and makes every mount point.
func (b *baker) mounts() error {
	for name, perm := range map[string]fs.FileMode{"/root": 0o700, "/tmp": 0o777 | fs.ModeSticky} {
		if b.root.Lstat(name) == nil {
			b.put(name, fstree.Dir(perm))
		}
	}
	// Providers install their plugins in /opt/cni, wherever the pinned ones are.
	wanted := append([]string{"/var", "/home", "/root", "/opt/cni"}, b.Writable...)
	if cni := b.Platform.CNI; cni != nil {
		wanted = append(wanted, cni.Root)
	}
	var dirs []string
	for _, name := range wanted {
		dir, err := b.root.Resolve(name)
		if err == nil {
			_, err = b.root.MkdirAll(dir)
		}
		switch {
		case err != nil:
			return failure.Input.Errorf("%s cannot be a writable folder in this base: %w", name, err)
		case !path.IsAbs(name), rootdir.Within(dir, volatile...):
			return failure.Input.Errorf("%s cannot be kept on the data partition; choose a folder such as /srv/data", name)
		case rootdir.Within(bootspec.Dir, dir), rootdir.Within(dir, bootspec.Dir, "/usr/bin", "/usr/sbin", "/usr/lib/systemd", "/usr/lib/modules"):
			return failure.Input.Errorf("%s cannot be writable, since the node runs from there; choose a folder that holds only data", name)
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
			return failure.Input.Errorf("%.80q cannot be writable: systemd's name for its mount would have %d bytes, and may have %d; choose a shorter path, or a folder above it", dir, len(unit), maxUnitName)
		}
		b.writable = append(b.writable, dir)
	}
	for _, dir := range append([]string{"/etc"}, volatile...) {
		if _, err := b.root.MkdirAll(dir); err != nil {
			return failure.Input.Errorf("the base has no place to mount %s: %w", dir, err)
		}
	}
	b.writeJSON(bootspec.MountsFile, 0o644, bootspec.Mounts{Version: bootspec.Version, Writable: b.writable})
	return nil
}
