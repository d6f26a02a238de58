package slot

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Arrive handles a change of root before RKE2 starts. It fails only if starting RKE2 could lose etcd's data.
func Arrive(ctx context.Context, o Options) error {
	m, err := openMachine(ctx, o)
	if err == nil {
		err = m.readRecord()
	}
	if err == nil && m.Good != nil && (m.Move != nil || len(m.Archives) > 0 || !m.Good.is(m.booted.Root)) {
		err = withMachine(ctx, o, func(settled *machine) error {
			err := settled.admit()
			if err == nil {
				m.record = settled.record
			}
			return err
		})
	}
	switch {
	case m == nil || errors.Is(err, errNotBooted):
		return nil // first boot reports the same problem itself
	case err == nil && m.returning():
		return m.errReturning()
	case err == nil && m.heldFor() != nil && m.Good.is(m.booted.Root):
		return fmt.Errorf("this node fell back from %s: %s; %s", m.Fallback.From, m.Fallback.Reason, m.Fallback.remedy())
	case err == nil && m.stranded(ctx):
		return fmt.Errorf("RKE2 is not started, since the cluster's etcd has moved on to a version that this root lacks; "+
			"install the update to RKE2 %s again, with `bundler-node upgrade --retry --reboot`", m.Fallback.From.RKE2)
	case err == nil:
		return nil
	case m.Move != nil && m.Move.owesEtcd(m.booted.Root), m.mustHold():
		return fmt.Errorf("RKE2 is not started, since etcd may have to be saved or restored first: %w", err)
	}
	m.Warnf("%v", err)
	return nil
}

// owesEtcd reports whether etcd must be restored or copied before the booted root's RKE2 starts.
func (v *move) owesEtcd(booted bootspec.Root) bool {
	if !v.To.is(booted) {
		return v.Restore != nil || v.Undo != nil
	}
	return v.Restore != nil || v.To.Snapshot != nil && !v.Admitted && !v.Back
}

// admit records that the new root's RKE2 is about to start, and so may change etcd's data.
func (m *machine) admit() error {
	if move := m.Move; move != nil && move.To.is(m.booted.Root) && !move.Admitted && move.Reason == "" {
		if err := m.prepareFallback(move); err != nil {
			return err
		}
		move.Admitted = true
	}
	return m.save()
}

// settle reconciles the record and the boot entries with the root that has booted. Any etcd restore that it schedules
// is in time, since Arrive calls it before RKE2 starts.
func (m *machine) settle(ctx context.Context) error {
	var err error
	switch running := m.running(); {
	case m.Move != nil && m.Move.To.is(m.booted.Root):
		err = m.settleOnNew(ctx)
	case m.Move != nil && m.Good.is(m.booted.Root):
		err = m.settleOnOld(ctx)
	case m.Good.is(m.booted.Root):
		m.Good = &running
	case m.displaced():
		err = m.settleOnPrevious(ctx)
	default:
		// Either nothing is on record, or somebody has chosen this root in the boot loader.
		m.markGood(running, m.Good)
	}
	m.pruneImages()
	if err == nil && m.Staged == nil {
		err = m.unstage()
	}
	if err == nil {
		err = m.save()
	}
	if err == nil {
		err = m.pruneSupplies()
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
		return nil // the other entries may be the only ones that boot
	}
	return m.keepEntries(wanted...)
}

// settleOnNew handles a move when its new root has booted.
func (m *machine) settleOnNew(ctx context.Context) error {
	if !m.Move.Started {
		if err := m.restore(ctx, m.Move.Restore); err != nil {
			return err
		}
		if m.Move.Restore != nil {
			m.Move.Restored = m.Move.Restore.Snapshot
		}
		m.Move.Started, m.Move.Restore, m.Staged = true, nil, nil
	}
	if m.Move.Back {
		m.markGood(m.Move.To, nil)
	} else if !m.onTrial() {
		m.markGood(m.Move.To, m.Good)
		m.Fallback, m.Damage = nil, nil
	}
	return nil
}

// settleOnOld handles a move when the old root is running: either the reboot is still to come, or the trial failed.
func (m *machine) settleOnOld(ctx context.Context) error {
	move := m.Move
	if move.Back {
		if own := m.entryOf(m.booted.Root); own == nil || !own.Exhausted() {
			m.Move = nil // the rollback was interrupted before it changed the boot entry
		}
		return nil
	}
	switch next := m.entryOf(move.To.verity()); {
	case move.Started || next != nil && next.Exhausted():
		return m.fallBack(ctx, next)
	case next == nil:
		m.Move = nil
	}
	return nil
}

func (m *machine) fallBack(ctx context.Context, tried *uki.Installed) error {
	move := m.Move
	fallback := &Fallback{From: move.To, Cause: Failed, Reason: move.Reason, Restored: move.Restored}
	if fallback.Reason == "" {
		fallback.Reason = m.diagnose(ctx, tried)
	}
	if undo := m.owedUndo(); undo != nil {
		if err := m.restore(ctx, undo); err != nil {
			return err
		}
		fallback.Restored = undo.Snapshot
	} else if m.Fallback != nil && m.Fallback.Etcd != nil {
		fallback.Etcd = m.Fallback.Etcd
	} else if newer(m.Host.EtcdVersion(ctx), move.Etcd) {
		fallback.Etcd = move.Etcd
	}
	// A root of this minor version has started only once etcd was taken back for it.
	if !move.Started || move.To.RKE2.Minor != m.Good.RKE2.Minor {
		fallback.HeldFor = m.heldFor()
	}
	switch {
	case !move.CutOff:
		m.Refused = m.Refused.With(move.To.Hash)
	case move.Reached:
		fallback.Cause, m.Judge = Undecided, m.Host.BootID()
	default:
		fallback.Cause = Outage
	}
	m.Warnf("this node fell back from %s: %s", move.To, fallback.Reason)
	m.Fallback, m.Staged, m.Move = fallback, nil, nil
	return nil
}

// diagnose works out why a root failed, if that root could not record a reason itself.
func (m *machine) diagnose(ctx context.Context, tried *uki.Installed) string {
	err := m.checkSlot(ctx, m.Move.To)
	switch {
	case verity.Damaged(err):
		return err.Error()
	case tried == nil || !tried.Exhausted():
		return "the boot loader was told to start another root during its trial"
	case m.Move.Started:
		return fmt.Sprintf("it booted, but the node restarted before it was healthy, and it had %d tries", uki.TrialTries)
	}
	return fmt.Sprintf("it did not boot in %d tries", uki.TrialTries)
}
