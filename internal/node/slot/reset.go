package slot

import (
	"context"
	"os"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Reset locks a node that will boot the running root again, and calls order, which decides whether the next boot empties
// the data partition. If so, it gives up the other root, which could not take the node over without the record, and whose
// /init may know of no reset.
func Reset(ctx context.Context, o Options, order func(running Root) (ordered bool, _ error)) error {
	return withMachine(ctx, o, func(m *machine) error {
		switch {
		case m.pending() != nil:
			return failure.Input.Errorf("this node goes on to %s at its next boot, and a reset keeps only the running root; reboot it first, or cancel an upgrade with rollback", m.pending())
		case m.onTrial():
			return failure.Input.Errorf("the running root is still on trial, and a reset would leave nothing to fall back to; wait for it with `bundler-node health --wait 30m`, or give it up with rollback")
		case m.entryOf(m.booted.Root) == nil:
			return failure.Input.Errorf("the ESP of %s has no entry for the running root, so the node could not boot it again; boot it from its own disk", m.booted.Disk)
		}
		if m.Previous != nil {
			m.Stepf("Verifying the running root, which a reset leaves as the only one")
			if err := m.checkSlot(ctx, m.running()); err != nil {
				return failure.Input.Errorf("%w; install an update, or roll back, before the reset", err)
			}
		}
		if ordered, err := order(m.running()); !ordered || err != nil {
			return err
		}
		if err := m.dropOtherRoot(); err != nil {
			m.Warnf("the other root stays on the disk: %v", err)
		}
		return nil
	})
}

// dropOtherRoot leaves the idle slot alone if that holds no root but the running one.
func (m *machine) dropOtherRoot() error {
	return m.withPartition(m.idle(), os.O_RDWR, func(slot device) error {
		isOther := func(root bootspec.Root) bool { return root != m.booted.Root && verity.CheckTop(slot, root) == nil }
		if !slices.ContainsFunc(m.Written, isOther) {
			return m.keepEntries(m.booted.Root)
		}
		return m.vacate(slot, m.booted.Root)
	})
}
