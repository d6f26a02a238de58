package slot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	// patientTries replaces uki.GoodTries if the previous root would not find its way back after power cuts.
	patientTries = 10
	// firstBootWait is how long tend waits for first boot, since settle tidies directories that first boot writes to.
	firstBootWait = 2 * time.Minute
)

// tend looks after a good root. The boot counts as finished once every block of the root has been read, since none can
// then reboot the node. The cluster's health plays no part. A failure is only a warning: the next run tries again.
func (m *machine) tend(ctx context.Context) error {
	damage := m.checkRunning(ctx)
	_ = Await(ctx, firstBootWait, m.firstBootOver) // a first boot that hangs is not the root's fault
	// An orderly shutdown also finishes a boot, so this step is not cancelled.
	rest := context.WithoutCancel(ctx)
	err := withMachine(rest, m.Options, func(settled *machine) error { return settled.finishBoot(damage) })
	_ = m.readRecord() // Try has warned of a record that cannot be read
	if err != nil {
		m.Warnf("%v", errors.Join(err, m.renewTries(rest, damage)))
		return nil
	}
	if m.returning() {
		m.Warnf("this node has started its previous root, but %s is sound; rebooting into that", m.Good)
		return m.Host.Reboot(ctx)
	}
	err = m.judgeFallback(ctx)
	if err == nil {
		err = atLowPriority(func() error { return m.upkeep(ctx, damage) })
	}
	if ctx.Err() == nil {
		if err = errors.Join(err, m.tellConsole()); err != nil {
			m.Warnf("%v", err)
		}
	}
	return nil
}

// checkRunning returns the damage in the running slot, or nil. It reads the slot, unless this boot has only just done so.
func (m *machine) checkRunning(ctx context.Context) error {
	if m.booted.Found == bootspec.Sound && m.Finished != m.Host.BootID() {
		return nil
	}
	err := m.checkSlot(ctx, m.running())
	if err == nil || verity.Damaged(err) {
		return err
	}
	if ctx.Err() == nil {
		m.Warnf("%v", err)
	}
	// The check has shown nothing, so what was known before still stands.
	recorded := slices.ContainsFunc(m.Damage, func(d Damage) bool { return d.Partition == m.booted.Slot && !d.Repaired })
	if recorded || m.booted.Found == bootspec.Damaged && m.Finished != m.Host.BootID() {
		return fmt.Errorf("the root in %s is damaged", m.booted.Slot)
	}
	return nil
}

func (m *machine) firstBootOver(context.Context) error {
	if m.disk.Has(bootspec.ReadyFile) || firstboot.Failure(m.Host) != "" {
		return nil
	}
	return errors.New("first boot has not finished")
}

// atRest reports whether the running root is the good one, with no change of root in progress.
func (m *machine) atRest() bool { return m.Move == nil && m.Good.is(m.booted.Root) && !m.onTrial() }

// finishBoot gives the running root its tries back. damage is what checkRunning has found.
func (m *machine) finishBoot(damage error) error {
	if !m.atRest() {
		return nil
	}
	m.Finished, m.Returns = m.Host.BootID(), nil
	if damage != nil {
		m.found(m.booted.Slot, damage)
	} else {
		m.repaired(m.booted.Slot)
	}
	if err := m.learnImage(); err != nil {
		return err
	}
	if err := m.mendImage(*m.Good); verity.Damaged(err) {
		m.found(bootspec.ESP, err)
	} else if err != nil {
		m.Warnf("%v", err)
	} else {
		m.repaired(bootspec.ESP)
	}
	if err := m.save(); err != nil {
		return err
	}
	if m.Previous != nil {
		if err := m.recount(m.Previous.verity(), uki.Entry.Uncounted); err != nil {
			return err
		}
	}
	return m.recount(m.booted.Root, func(e uki.Entry) uki.Entry { return suspectIf(damage, m.counter(e)) })
}

// counter gives the good root's entry the counter that suits the root to which the boot loader would fall back.
func (m *machine) counter(e uki.Entry) uki.Entry {
	// A root of the first release would start RKE2 whatever its data, and would never go back.
	switch firstRelease := m.Previous != nil && !m.heals(m.Previous); {
	case m.crossesMinor() && firstRelease:
		return e.Uncounted()
	case m.Previous != nil && m.checkStarts(*m.Previous) != nil:
		// The boot loader would try that root for ever, as when its Secure Boot key has left the firmware.
		return e.Uncounted()
	case m.crossesMinor():
		return e.Counting(uki.Needed, uki.GoodTries)
	case firstRelease:
		return e.Counting(uki.Good, patientTries)
	}
	return e.Counting(uki.Good, uki.GoodTries)
}

// suspectIf leaves one boot on the count of a damaged root, so that /init verifies it at the next.
func suspectIf(damage error, e uki.Entry) uki.Entry {
	if damage != nil && e.Counted {
		e.Done++
	}
	return e
}

// renewTries is finishBoot for a node whose record cannot be read or written. It needs only the ESP.
func (m *machine) renewTries(ctx context.Context, damage error) error {
	if m.Move != nil {
		return nil
	}
	m.disk = m.disk.WithContext(ctx)
	if err := m.readEntries(); err != nil {
		return err
	}
	return m.recount(m.booted.Root, func(e uki.Entry) uki.Entry {
		if !e.Counted || e.Standing() == uki.OnTrial {
			return e
		}
		return suspectIf(damage, e.Counting(e.Standing(), max(e.Left, uki.GoodTries)))
	})
}
