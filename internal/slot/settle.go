package slot

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/bootspec"
	"github.com/bundler/bundler/internal/failure"
)

// Arrive deals with a change of root, before RKE2 starts. It fails only if etcd may be owed a restore.
func Arrive(ctx context.Context, o Options) error {
	m, err := identify(ctx, o)
	if err == nil {
		err = m.readRecord()
	}
	if err == nil && m.Good != nil && (m.Move != nil || len(m.Archives) > 0 || !m.Good.is(m.booted.Root)) {
		err = withMachine(ctx, o, (*machine).admit)
	}
	if err == nil || m == nil {
		return nil // first boot names what keeps a node from being identified
	}
	if m.Move != nil && (m.Move.Restore != nil || m.Move.Undo != nil && (m.Move.Untouched || !m.Move.To.is(m.booted.Root))) {
		return fmt.Errorf("RKE2 is not started, since etcd may have to go back to a snapshot first: %w", err)
	}
	m.Warnf("%v", err)
	return nil
}

// admit records that the new root's RKE2 may change etcd from now on.
func (m *machine) admit() error {
	if m.Move != nil && m.Move.To.is(m.booted.Root) {
		m.Move.Untouched = false
	}
	return m.save()
}

// settle brings the record up to date with what has booted. A restore that it finds
// owed is in time, since RKE2 does not start in a boot before Arrive has come this way.
func (m *machine) settle(ctx context.Context) error {
	var err error
	switch running := m.running(); {
	case m.Move != nil && m.Move.To.is(m.booted.Root):
		err = m.arrive()
	case m.Move != nil && m.Good.is(m.booted.Root):
		err = m.stay(ctx)
	case !m.Good.is(m.booted.Root):
		// Either nothing is on record, or somebody has chosen this root in the boot loader.
		m.keep(running, m.Good)
	}
	if err == nil && m.Staged == nil {
		err = m.unstage()
	}
	if err == nil {
		err = m.save()
	}
	if err != nil || m.onTrial() && m.Move == nil {
		return err
	}
	wanted := []bootspec.Root{m.booted.Root, m.Good.verity()}
	for _, root := range []*Root{m.Previous, m.pending()} {
		if root != nil {
			wanted = append(wanted, root.verity())
		}
	}
	if m.entryOf(m.booted.Root) == nil {
		return nil // what is there may be all that boots
	}
	return m.keepEntries(wanted...)
}

// arrive is settle in the root that the move leads to.
func (m *machine) arrive() error {
	if !m.Move.Started {
		if err := m.restore(m.Move.Restore); err != nil {
			return err
		}
		if m.Move.Restore != nil {
			m.Move.Restored = m.Move.Restore.Snapshot
		}
		m.Move.Started, m.Move.Restore, m.Staged = true, nil, nil
	}
	if m.Move.Back {
		m.keep(m.Move.To, nil)
	} else if !m.onTrial() {
		m.keep(m.Move.To, m.Good)
		m.Fallback = nil
	}
	return nil
}

// stay is settle in the root that the move leads from.
func (m *machine) stay(ctx context.Context) error {
	move := m.Move
	if move.Back {
		if own := m.entryOf(m.booted.Root); own == nil || !own.exhausted() {
			m.Move = nil // it was cut short before it took effect
		}
		return nil
	}
	switch next := m.entryOf(move.To.verity()); {
	case move.Started || next != nil && next.exhausted():
		return m.fallBack(ctx, next)
	case next == nil:
		m.Move = nil
	}
	return nil
}

func (m *machine) fallBack(ctx context.Context, tried *entry) error {
	move := m.Move
	fallback := &Fallback{From: move.To, Reason: move.Reason, Restored: move.Restored}
	if fallback.Reason == "" {
		fallback.Reason = m.diagnose(ctx, tried)
	}
	if move.Started && move.Undo != nil && !move.Untouched {
		if err := m.restore(move.Undo); err != nil {
			return err
		}
		fallback.Restored = move.Undo.Snapshot
	}
	m.Warnf("this node fell back from %s: %s", move.To, fallback.Reason)
	m.Fallback, m.Refused, m.Staged, m.Move = fallback, remember(m.Refused, move.To.Hash), nil, nil
	return nil
}

// diagnose speaks for a root that could not say why it failed.
func (m *machine) diagnose(ctx context.Context, tried *entry) string {
	err := m.checkSlot(ctx, m.Move.To)
	switch kind, _ := failure.KindOf(err); {
	case kind == failure.Verification:
		return err.Error()
	case tried == nil || !tried.exhausted():
		return "the boot loader was told to start another root during its trial"
	case m.Move.Started:
		return fmt.Sprintf("it booted, but the node restarted before it was healthy, and it had %d tries", tries)
	}
	return fmt.Sprintf("it did not boot in %d tries", tries)
}

func (m *machine) restore(r *restore) error {
	if r == nil || m.DryRun {
		return nil
	}
	m.Stepf("Taking etcd back to %s", r.Snapshot)
	if err := m.disk.Step("restore", "etcd"); err != nil {
		return err
	}
	return m.Host.RestoreAtStart(r.Install, r.Snapshot, r.First)
}
