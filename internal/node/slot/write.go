package slot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/bundler/bundler/internal/format/rootdir"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

// write fills the idle slot. While it does, neither the record nor a boot entry refers to that slot.
func (m *machine) write(ctx context.Context, p *update.Platform, next *staged, s supplies, image []byte) error {
	err := m.withPartition(next.Slot, os.O_RDWR, func(slot device) error {
		if err := m.vacate(slot, p.Root); err != nil {
			return err
		}
		m.Stepf("Writing %s to %s", bytesize.Size(verity.Size(p.Root.Blocks)), next.Slot)
		if err := writeRoot(ctx, slot, p); err != nil {
			return err
		}
		return slot.Sync()
	})
	if err == nil {
		m.Stepf("Reading it back")
		err = m.checkSlot(ctx, next.Root)
	}
	if err == nil {
		err = m.disk.PutFile(imageFile, 0o600, image)
	}
	if err == nil {
		err = m.keepSupplies(next.Hash, s)
	}
	if err != nil {
		return fmt.Errorf("%w\nthe node still boots the root that it runs", err)
	}
	m.Staged = next
	m.repaired(next.Slot)
	return m.save()
}

func writeRoot(ctx context.Context, slot io.WriterAt, p *update.Platform) error {
	_, err := verity.Seal(slot, func(w io.WriterAt) (int64, error) {
		return p.Root.TreeOffset(), p.WriteRoot(ctx, io.NewOffsetWriter(w, 0))
	})
	return err
}

// vacate removes every reference to the idle slot's root, and records that next is about to be written there.
func (m *machine) vacate(slot device, next bootspec.Root) error {
	if err := m.keepEntries(m.booted.Root); err != nil {
		return err
	}
	m.Previous, m.Staged, m.Move, m.Copied = nil, nil, nil, false
	m.pruneImages()
	if err := m.save(); err != nil {
		return err
	}
	if err := errors.Join(m.unstage(), m.pruneSupplies()); err != nil {
		return err
	}
	// /init finds a root by its top hash block. A shorter root would not overwrite the old one's, and /init could then
	// pick this slot when the old root is later installed in the other.
	for _, old := range m.Written {
		if err := slot.eraseTop(old); err != nil {
			return err
		}
	}
	m.Written = []bootspec.Root{m.booted.Root, next}
	return m.save()
}

// checkSlot verifies every block of a root, reading from the drive and not from the page cache.
func (m *machine) checkSlot(ctx context.Context, root Root) error {
	return m.withPartition(root.Slot, os.O_RDONLY, func(slot device) error {
		if err := slot.uncache(); err != nil {
			return err
		}
		err := verity.Check(ctx, slot, root.verity())
		if verity.Damaged(err) {
			err = fmt.Errorf("the root in %s is damaged: %w", root.Slot, err)
		}
		return err
	})
}

// checkStaged verifies the staged root and kernel image, and returns the image.
func (m *machine) checkStaged(ctx context.Context) ([]byte, error) {
	m.Stepf("Checking %s", m.Staged.Slot)
	image, err := m.disk.ReadFile(imageFile)
	if err != nil || store.BlobOf(image) != m.Staged.Image {
		return nil, failure.Verification.Errorf("the staged kernel image, %s, is missing or damaged", imageFile)
	}
	if err := m.checkUnlocks(image); err != nil {
		return nil, fmt.Errorf("the staged root cannot be used: %w", err)
	}
	if err := m.checkSlot(ctx, m.Staged.Root); err != nil {
		return nil, err
	}
	return image, nil
}

// device is an open partition.
type device struct {
	rootdir.Device
	size int64
}

// eraseTop keeps /init from finding root in this slot.
func (d device) eraseTop(root bootspec.Root) error {
	if verity.CheckTop(d, root) != nil {
		return nil //nolint:nilerr // the slot does not hold that root
	}
	if _, err := d.WriteAt(make([]byte, bootspec.BlockSize), root.TreeOffset()); err != nil {
		return err
	}
	return d.Sync()
}

// withPartition opens a partition for do. os.O_RDWR is exclusive, and so fails if the partition is mounted. The running
// slot is exempt, since dm-verity holds it.
func (m *machine) withPartition(name bootspec.Partition, access int, do func(device) error) (err error) {
	if m.booted.Devices[name] == "" {
		return failure.Input.Errorf("the disk %s has no partition named %s; flash it again", m.booted.Disk, name)
	}
	if access == os.O_RDWR && name != m.booted.Slot {
		access |= os.O_EXCL
	}
	var d device
	if d.Device, err = m.disk.OpenDevice(m.booted.Devices[name], access); errors.Is(err, syscall.EBUSY) {
		return failure.Input.Errorf("%s, which is %s, is in use; unmount it", m.booted.Devices[name], name)
	} else if err != nil {
		return fmt.Errorf("opening %s: %w", name, err)
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	if d.size, err = d.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	return do(d)
}
