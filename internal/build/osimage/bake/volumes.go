package bake

import (
	"path"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

// volumes checks os.volumes against the base. Every root gets the unit, since it may have to mount the volumes of the
// root that it follows or takes over from.
func (b *baker) volumes() error {
	b.install("bundler-volumes.service")
	for _, volume := range b.Volumes {
		// mounts has made the directory.
		if dir, _ := b.root.Resolve(volume.Path); dir != volume.Path {
			return failure.Input.Errorf("os.volumes: in this base, %s leads through a symbolic link to %s; name that directory", volume.Path, dir)
		}
		if unit := bootspec.Escape(volume.Path) + ".mount"; len(unit) > maxUnitName {
			return failure.Input.Errorf("os.volumes: systemd's name for a mount at %.80q would have %d bytes, and may have %d; choose a shorter path", volume.Path, len(unit), maxUnitName)
		}
		for _, entry := range b.Platform.Entries {
			if entry.Type != layout.Dir && rootdir.Within(volume.Path, entry.Path) {
				return failure.Input.Errorf("os.volumes: the bundle has a %s at %s, so no volume can be mounted at %s; move one of them", entry.Type, entry.Path, volume.Path)
			}
		}
		if file := fileBeneath(b.root.Stat(volume.Path), volume.Path); file != "" {
			return failure.Input.Errorf("os.volumes: a volume at %s would hide the base's %s; choose a directory in which the base has no files", volume.Path, file)
		}
	}
	return nil
}

// fileBeneath returns the first entry in the tree at name that is not a directory, or "".
func fileBeneath(node *fstree.Node, name string) string {
	if !node.IsDir() {
		return name
	}
	for _, child := range node.Names() {
		if file := fileBeneath(node.Lstat(child), path.Join(name, child)); file != "" {
			return file
		}
	}
	return ""
}
