package slot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/store"
)

// upkeep verifies the idle slot, repairs either slot from the other, and keeps a spare kernel image. damage is what
// checkRunning has found.
func (m *machine) upkeep(ctx context.Context, damage error) error {
	// The usual case only reads, and so keeps no other command waiting for the lock.
	verified := m.idleRoot()
	if verified != nil && m.checkSlot(ctx, *verified) != nil {
		verified = nil
	}
	return withMachine(ctx, m.Options, func(m *machine) error {
		// If the running root's kernel image cannot be read, vacate would remove every entry.
		if !m.atRest() || m.entryOf(m.booted.Root) == nil {
			return nil
		}
		err := m.keepSpare()
		if idle := m.idleRoot(); idle != nil {
			// An upgrade that has failed in the meantime may have written to the slot.
			known := verified.is(idle.verity()) && m.holdsTop(*idle)
			err = errors.Join(err, m.tendIdle(ctx, *idle, known, damage == nil))
		}
		return errors.Join(err, m.save())
	})
}

// idleRoot returns the previous root, or else a copy of the running one. It is nil if an upgrade uses the idle slot.
func (m *machine) idleRoot() *Root {
	switch {
	case m.Staged != nil || m.Move != nil:
		return nil
	case m.Previous != nil:
		return m.Previous
	}
	twin := m.running()
	twin.Slot = m.idle()
	return &twin
}

func (m *machine) holdsTop(root Root) bool {
	return m.withPartition(root.Slot, os.O_RDONLY, func(slot device) error { return verity.CheckTop(slot, root.verity()) }) == nil
}

// tendIdle makes sure that the idle slot holds a sound root. known means that it has just been verified.
func (m *machine) tendIdle(ctx context.Context, idle Root, known, runningSound bool) (damage error) {
	if !known {
		damage = m.checkSlot(ctx, idle)
	}
	if m.Previous != nil && damage == nil {
		_, damage = m.soundImage(m.entryOf(idle.verity()), idle)
	}
	switch {
	case damage != nil && !verity.Damaged(damage), damage == nil && m.Previous != nil:
		return damage
	case damage == nil:
		m.Copied = true
		m.repaired(idle.Slot)
		if runningSound {
			return nil
		}
		return m.repairRunning(ctx, func(slot device) error { return m.copyRoot(ctx, slot, idle) })
	case m.Previous != nil:
		m.found(idle.Slot, fmt.Errorf("the previous root is given up, since %w", damage))
	case m.Copied || m.holdsTop(idle):
		m.found(idle.Slot, damage)
	}
	return m.copyToIdle(ctx, runningSound)
}

// copyToIdle gives up what the idle slot holds, and copies the running root there if that is sound.
func (m *machine) copyToIdle(ctx context.Context, runningSound bool) error {
	twin := m.running()
	twin.Slot = m.idle()
	err := m.withPartition(twin.Slot, os.O_RDWR, func(slot device) error {
		if err := m.vacate(slot, twin.verity()); err != nil || !runningSound {
			return err
		}
		m.Stepf("Copying this root to %s", twin.Slot)
		if err := m.copyRoot(ctx, slot, m.running()); err != nil {
			return err
		}
		if err := m.checkSlot(ctx, twin); err != nil {
			if verity.Damaged(err) {
				m.found(twin.Slot, err)
			}
			return errors.Join(err, slot.eraseTop(twin.verity()))
		}
		m.Copied = true
		m.repaired(twin.Slot)
		return nil
	})
	// The counter was chosen with the previous root in mind.
	if err == nil && runningSound {
		err = m.recount(m.booted.Root, m.counter)
	}
	return err
}

func (m *machine) copyRoot(ctx context.Context, to device, from Root) error {
	return m.withPartition(from.Slot, os.O_RDONLY, func(source device) error { return verity.Copy(ctx, to, source, from.verity()) })
}

// repairRunning has write mend the running slot, beneath dm-verity, which then accepts the blocks that it refused.
func (m *machine) repairRunning(ctx context.Context, write func(device) error) error {
	m.Stepf("Repairing %s", m.booted.Slot)
	err := m.withPartition(m.booted.Slot, os.O_RDWR, func(slot device) error { return errors.Join(write(slot), slot.Sync()) })
	if err == nil {
		err = m.checkSlot(ctx, m.running())
	}
	if err != nil {
		return fmt.Errorf("repairing %s: %w", m.booted.Slot, err)
	}
	m.repaired(m.booted.Slot)
	return m.recountIfCounted()
}

// recountIfCounted takes back suspectIf. Only a root's own program starts to count its boots, since an older one would
// take the counter for a trial.
func (m *machine) recountIfCounted() error {
	if !m.heals(m.Good) {
		return nil
	}
	return m.recount(m.booted.Root, m.counter)
}

// repairFrom verifies the running root and its kernel image, and writes what is damaged again from the root's update.
func (m *machine) repairFrom(ctx context.Context, p *update.Platform) (repaired bool, err error) {
	if !m.atRest() || p.Root != m.booted.Root {
		return false, nil
	}
	m.Stepf("Checking %s", m.booted.Slot)
	inSlot := m.checkSlot(ctx, m.running())
	if inSlot != nil && !verity.Damaged(inSlot) {
		return false, inSlot
	}
	var inImage error
	if m.heals(m.Good) {
		_, inImage = m.soundImage(m.entryOf(m.booted.Root), *m.Good)
	}
	if inSlot == nil && inImage == nil {
		return false, nil
	}
	err = m.withPartition(m.booted.Slot, os.O_RDONLY, func(running device) error {
		return m.withChunks(ctx, p, io.NewSectionReader(running, 0, m.booted.Root.TreeOffset()), func() error {
			image, err := m.inspect(ctx, p)
			if err != nil || m.DryRun {
				return err
			}
			return m.rewrite(ctx, p, image, inSlot, inImage)
		})
	})
	if err != nil {
		return false, fmt.Errorf("%w\nthe running root is damaged, and a delta or a patch may lack what repairs it; bring a full export", err)
	}
	if err := m.save(); err != nil {
		return true, err
	}
	return true, m.tellConsole()
}

func (m *machine) rewrite(ctx context.Context, p *update.Platform, image []byte, inSlot, inImage error) error {
	if inImage != nil {
		m.found(bootspec.ESP, inImage)
		m.Images[m.Good.Hash] = store.BlobOf(image).Digest
		if err := errors.Join(m.replaceImage(*m.Good, image), m.recountIfCounted()); err != nil {
			return err
		}
	}
	if inSlot == nil {
		return nil
	}
	m.found(m.booted.Slot, inSlot)
	return m.repairRunning(ctx, func(slot device) error { return writeRoot(ctx, &verity.Mender{Slot: slot}, p) })
}
