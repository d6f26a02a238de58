package volume

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/google/uuid"

	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/layout"
)

// create formats a blank drive, moves onto it what the data partition has at dir, and mounts it there. Until the record
// lists the volume as the node's, the drive still counts as blank, and the data partition still has all the data.
func (n *node) create(ctx context.Context, dir string, d drive.Drive) error {
	if err := n.checkRoom(dir, d); err != nil {
		return err
	}
	// Moving another volume's data may have taken long since the drive was chosen.
	if err := n.inspect(d).refusal(dir); err != nil {
		return err
	}
	_, replaces := n.record.Owned[dir]
	if replaces {
		n.Warnf("the volume at %s is missing, and a new, empty one on %s takes its place", dir, d.Device)
	}
	n.Stepf("Formatting %s for %s", d, dir)
	device, err := n.format(dir, d)
	if err == nil {
		err = n.mountTop(dir, device)
	}
	if err != nil {
		_ = n.lock(dir) // it may never have been unlocked
		return fmt.Errorf("%s could not be formatted: %w", d.Device, err)
	}
	n.grow(dir, device)
	owned := bootspec.OwnedVolume{UUID: n.record.Unfinished[dir], Claim: rand.Text(), Copied: true, Replaced: replaces}
	if err := n.fill(ctx, dir, owned); err != nil {
		return errors.Join(err, n.close(dir))
	}
	if err := n.dropCopied(dir); err != nil {
		return err
	}
	return n.kernel.bind(dataDir(dir), dir)
}

// fill gives a new volume its content, and makes it the node's.
func (n *node) fill(ctx context.Context, dir string, owned bootspec.OwnedVolume) error {
	if err := n.copyIn(ctx, dir); err != nil {
		return err
	}
	if err := n.writeJSON(claimFile(dir), claim{Version: bootspec.Version, Claim: owned.Claim}); err != nil {
		return err
	}
	if owned.Replaced {
		if err := n.importAgain(dir); err != nil {
			return err
		}
	}
	return n.own(dir, owned)
}

// importAgain empties RKE2's list of the archives that it has imported, if containerd's images were on the volume.
func (n *node) importAgain(dir string) error {
	list := layout.ImageCache()
	if !rootdir.Within(containerdDir, dir) || !n.disk.Has(list.Path) {
		return nil
	}
	return n.disk.PutFile(list.Path, list.Mode, nil)
}

// markUnfinished makes a drive count as blank. It fails if anything has the drive mounted or mapped.
func (n *node) markUnfinished(d drive.Drive) error {
	file, err := n.disk.OpenDevice(d.Device, os.O_RDWR|os.O_EXCL)
	if err != nil {
		return err
	}
	err = writeStart(file, mark)
	if err == nil {
		// This takes the old superblock or key slots with it.
		err = writeStart(behindMark{file}, make([]byte, flash.Edge))
	}
	return errors.Join(err, file.Close())
}

// format returns the device that holds the new filesystem. The drive's first sector has the mark until the last write,
// and from then on the record lists the drive's UUID as unfinished.
func (n *node) format(dir string, d drive.Drive) (device string, err error) {
	if n.disk.Has(top(dir) + "/lost+found") {
		// An earlier run was interrupted.
		if err := n.close(dir); err != nil {
			return "", err
		}
	}
	_ = n.lock(dir) // it is open only after such a run
	if err := n.markUnfinished(d); err != nil {
		return "", err
	}
	file, err := n.disk.OpenDevice(d.Device, os.O_RDWR)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if n.mounts.Encryption != nil {
		return n.formatEncrypted(dir, d, file)
	}
	id := uuid.New()
	n.record.Unfinished[dir] = id.String()
	if err := n.save(); err != nil {
		return "", err
	}
	if err := writeExt4(behindMark{file}, bootspec.VolumeLabel(dir), id); err != nil {
		return "", err
	}
	return d.Device, writeStart(file, make([]byte, markSize))
}

func (n *node) formatEncrypted(dir string, d drive.Drive, file rootdir.Device) (string, error) {
	data, err := n.dataKeys()
	if err != nil {
		return "", err
	}
	keys, err := data.NewVolume(bootspec.VolumeLabel(dir), d.SectorSize)
	if err != nil {
		return "", err
	}
	n.record.Unfinished[dir] = keys.Header.UUID
	if err := n.save(); err != nil {
		return "", err
	}
	if err := keys.Header.Commit(file); err != nil {
		return "", err
	}
	device, err := n.decrypt(dir, d, keys)
	if err != nil {
		return "", err
	}
	inner, err := n.disk.OpenDevice(device, os.O_RDWR)
	if err != nil {
		return "", err
	}
	// The LUKS2 header has the label, and two devices must not share a link in /dev/disk.
	return device, errors.Join(writeExt4(inner, "", uuid.New()), inner.Close())
}
