package volume

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// volumeOn returns the volume on the drive that name, which may be a link in /dev/disk, leads to.
func (n *node) volumeOn(name string) (found, error) {
	device, err := n.disk.Follow(name)
	if err != nil {
		return found{}, err
	}
	drives := where(n.survey(), func(f found) bool { return f.Device == device })
	switch {
	case len(drives) == 0:
		return found{}, failure.Input.Errorf("%s is not one of this machine's drives; name a whole drive, such as /dev/sdb", name)
	case drives[0].holds != ownVolume && drives[0].holds != otherVolume:
		return found{}, failure.Input.Errorf("%s %s, and is left as it is; name a drive that holds a volume", drives[0].Drive, drives[0].holds)
	}
	return drives[0], nil
}

// Adopt makes the volume on a drive the node's volume at dir, with the data that it has. If another volume is mounted
// there, the change takes effect at the next boot, and Adopt returns true.
func Adopt(ctx context.Context, o Options, dir, device string) (atNextBoot bool, err error) {
	dir = path.Clean(dir)
	err = change(ctx, o, func(n *node) error {
		volume, err := n.volumeOn(device)
		if err != nil {
			return err
		}
		if !volume.isFor(dir) {
			return failure.Input.Errorf("%s holds a volume for another path than %s; name the path that it was made for", volume.Device, dir)
		}
		if _, _, err := n.keysOf(dir, volume); err != nil {
			return failure.Input.Mark(err)
		}
		if err := n.checkNothingHidden(dir); err != nil {
			return failure.Input.Errorf("%s cannot be mounted at %s: %w", volume.Device, dir, err)
		}
		if atNextBoot = n.isMounted(dir); atNextBoot && volume.holds == ownVolume {
			return failure.Input.Errorf("%s is this node's volume at %s already", volume.Device, dir)
		}
		if err := n.importAgain(dir); err != nil {
			return err
		}
		return n.own(dir, bootspec.OwnedVolume{UUID: volume.uuid, Claim: rand.Text(), Adopted: true, Replaced: true})
	})
	return atNextBoot, err
}

// Erase makes a drive that holds a volume, of any node, count as blank. It calls confirm with the drive's description
// first, and never touches a drive that holds anything else.
func Erase(ctx context.Context, o Options, device string, confirm func(drive string) error) error {
	return change(ctx, o, func(n *node) error {
		volume, err := n.volumeOn(device)
		if err != nil {
			return err
		}
		for _, dir := range n.ownedPaths() {
			if volume.holds == ownVolume && volume.isFor(dir) && n.isMounted(dir) {
				return failure.Input.Errorf("%s is this node's volume at %s, which is in use; remove it from os.volumes and forget it first", volume.Device, dir)
			}
		}
		if err := confirm(volume.String()); err != nil {
			return err
		}
		if err := n.markUnfinished(volume.Drive); err != nil {
			return fmt.Errorf("%s was not erased: %w", volume.Device, err)
		}
		return nil
	})
}

// Forget drops the volume at dir from the node's record, and leaves its drive as it is. It returns true if the path
// stays as it is until the next boot: mounted, or read-only for want of its drive.
func Forget(ctx context.Context, o Options, dir string) (atNextBoot bool, err error) {
	dir = path.Clean(dir)
	err = change(ctx, o, func(n *node) error {
		if _, known := n.record.Owned[dir]; !known {
			return failure.Input.Errorf("this node has no volume at %s; `bundler-node volumes list` shows those that it has", dir)
		}
		listed := ruleFor(n.mounts.Volumes, dir) != nil
		if listed && n.isMounted(dir) {
			return failure.Input.Errorf("the running root needs the volume at %s; install an update without it in os.volumes first", dir)
		}
		if err := n.importAgain(dir); err != nil {
			return err
		}
		atNextBoot = !listed && n.mounts.WritableAround(dir) != ""
		delete(n.record.Owned, dir)
		n.record.Forgotten = append(n.record.Forgotten, dir)
		return n.save()
	})
	return atNextBoot, err
}
