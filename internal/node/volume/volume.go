// Package volume finds, formats and mounts the further drives that os.volumes lists.
//
// A volume is an ext4 filesystem on a whole drive, inside LUKS2 on an encrypted node. Its label is derived from its path.
// It holds the file claim.json and the directory data, which is what the node mounts at that path.
package volume

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Options say which node to work on.
type Options struct {
	Host *host.Host
	// AtBoot means that drives may still appear, so Mount waits for them.
	AtBoot       bool
	Stepf, Warnf func(string, ...any)

	// These are replaced in tests.
	kernel kernel
	sleep  func(time.Duration)
}

// node is one command's work on the volumes.
type node struct {
	Options
	disk   *rootdir.Chroot
	mounts bootspec.Mounts
	booted bootspec.Booted
	record bootspec.VolumeRecord
	file   nodestate.File
}

// open reads the node's state. A machine that has not booted from a disk has no volumes.
func open(ctx context.Context, o Options) (*node, error) {
	n := &node{Options: o, disk: o.Host.Chroot().WithContext(ctx), file: nodestate.File{
		Path: bootspec.VolumesFile, Version: bootspec.Version,
		IfNewer: "boot the root that last changed it", IfDamaged: "delete it, and take each volume back with `bundler-node volumes adopt`",
	}}
	for _, say := range []*func(string, ...any){&n.Stepf, &n.Warnf} {
		if *say == nil {
			*say = func(string, ...any) {}
		}
	}
	if n.kernel == nil {
		n.kernel, n.sleep = linux{}, time.Sleep
	}
	n.record = bootspec.VolumeRecord{Version: bootspec.Version, Owned: map[string]bootspec.OwnedVolume{}, Unfinished: map[string]string{}}
	if !n.disk.Has(bootspec.BootedFile) || !n.disk.Has(bootspec.MountsFile) {
		return n, nil
	}
	if err := errors.Join(n.readJSON(bootspec.BootedFile, &n.booted), n.readJSON(bootspec.MountsFile, &n.mounts)); err != nil {
		return nil, err
	}
	if err := n.file.Read(n.disk, &n.record, func() bool { return n.record.Owned != nil && n.record.Unfinished != nil }); err != nil {
		return nil, err
	}
	return n, n.readKept()
}

// change locks the volumes, and calls do.
func change(ctx context.Context, o Options, do func(*node) error) (err error) {
	disk := o.Host.Chroot()
	if !disk.Has(bootspec.BootedFile) {
		return failure.Input.Errorf("volumes can be changed only on a node that has booted from a disk; run this on the node itself")
	}
	if err := disk.MakeDirs(bootspec.VolumesDir); err != nil {
		return nodestate.NeedsOwner(err)
	}
	lock, err := nodestate.TryLock(disk, bootspec.VolumesDir)
	if err == nil && !lock.Locked() {
		_, err = lock.TryLockContext(ctx, poll)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	n, err := open(ctx, o)
	if err != nil {
		return err
	}
	return do(n)
}

func (n *node) readJSON(name string, document any) error {
	data, err := n.disk.ReadFile(name)
	if err != nil {
		return nodestate.NeedsOwner(err)
	}
	if err := json.Unmarshal(data, document); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (n *node) writeJSON(name string, document any) error {
	data, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return n.disk.PutFile(name, 0o600, append(data, '\n'))
}

func (n *node) save() error { return n.file.Write(n.disk, n.record) }

// own records that the volume at dir is the node's.
func (n *node) own(dir string, owned bootspec.OwnedVolume) error {
	n.record.Owned[dir] = owned
	delete(n.record.Unfinished, dir)
	return n.save()
}

// top is where the whole filesystem of the volume for dir is mounted.
func top(dir string) string { return path.Join(bootspec.VolumesDir, bootspec.VolumeLabel(dir)) }

func dataDir(dir string) string { return top(dir) + "/data" }

func (n *node) isMounted(dir string) bool { return n.disk.SameFile(dir, dataDir(dir)) }

// unmounted returns the paths at which the running root needs a volume and has none.
func (n *node) unmounted() []string {
	return slices.DeleteFunc(n.mounts.VolumePaths(n.record), n.isMounted)
}

// ownedPaths returns the paths in the record, in order.
func (n *node) ownedPaths() []string { return slices.Sorted(maps.Keys(n.record.Owned)) }

// ruleFor returns nil if the volume at dir is not listed.
func ruleFor(volumes []bootspec.Volume, dir string) *bootspec.DriveRule {
	if i := slices.IndexFunc(volumes, func(v bootspec.Volume) bool { return v.Path == dir }); i >= 0 {
		return &volumes[i].Disk
	}
	return nil
}
