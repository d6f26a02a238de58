package slot

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
)

// Rollback undoes the last change. If that renewed the site file, the root stays. Otherwise it makes the next boot start
// the previous root or, if an upgrade has not booted yet, cancels that.
func Rollback(ctx context.Context, o Options) (Plan, error) {
	return change(ctx, o, func(m *machine) (Plan, error) { return m.rollback(ctx) })
}

func (m *machine) rollback(ctx context.Context) (Plan, error) {
	// These flags are for a root with an older minor version, so they pass over any renewals.
	if m.pending() == nil && m.WayBack == "" && m.ownRecord().CanRollBack() {
		o := m.siteOptions()
		o.GoBack = true
		return m.changeSite(ctx, o)
	}
	if !m.hasBooted() {
		return Plan{}, errNotBooted
	}
	from, to := m.running(), m.previous()
	switch {
	case m.Move == nil && m.heldFor() != nil:
		return m.acceptFallback(ctx)
	case m.Move != nil && (m.Move.Back || m.Move.Reason != ""):
		return Plan{From: from, To: *m.pending(), State: Pending, Unchanged: true}, m.demote()
	case m.pending() != nil:
		plan := Plan{From: m.Move.To, To: from, State: Good}
		if err := m.keepEntries(m.booted.Root); err != nil {
			return Plan{}, err
		}
		m.Move = nil
		return plan, m.save()
	case to == nil:
		return Plan{}, failure.Input.Errorf("this node keeps no root older than %s; to go back, install the older update with --allow-older", from)
	}
	verdict, err := m.judgeRollback(ctx, from, *to)
	if err != nil {
		return Plan{}, err
	}
	m.Stepf("Checking %s", to.Slot)
	if err := m.checkSlot(ctx, *to); err != nil {
		return Plan{}, fmt.Errorf("%w\nnothing was changed; install that root's update with --allow-older", err)
	}
	if err := m.checkStarts(*to); err != nil {
		return Plan{}, fmt.Errorf("cannot go back to %s: %w", to, err)
	}
	owed, err := m.restoreOf(ctx, verdict)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{From: from, To: *to, State: Pending, Restore: verdict.Restore, Rejoin: verdict.Rejoin, Addons: generation.AddonsGoingBack(m.Host, to.Bundle)}
	if m.Move != nil {
		if owed != nil {
			m.Move.Undo, m.Move.Untouched = owed, false
		}
		err := m.giveUp(ctx, errors.New("it was rolled back by hand"))
		if m.Move.Undo != nil && !m.Move.Untouched {
			plan.Restore = m.Move.Undo.Snapshot
		}
		return plan, err
	}
	// After --allow-older, the previous root may have the later minor version.
	back := &move{To: *to, Back: true, Restore: owed}
	if err := m.saveEtcd(ctx, back, verdict); err != nil {
		return Plan{}, err
	}
	m.Move, plan.To, plan.Snapshot = back, back.To, verdict.Save
	if err := m.save(); err != nil {
		return Plan{}, err
	}
	return plan, m.demote()
}

// judgeRollback needs no flag during a trial, when a rollback treats etcd as a fallback would.
func (m *machine) judgeRollback(ctx context.Context, from, to Root) (generation.Verdict, error) {
	if m.Move == nil || m.WayBack != "" {
		return generation.JudgeRollback(ctx, to.Bundle, to.RKE2, from.Snapshot, m.hostOptions())
	}
	if m.etcdTooNew(ctx) {
		return generation.Verdict{}, failure.Input.Errorf("the cluster's etcd has moved on to a version that %s lacks; "+
			"to go back all the same, stop RKE2 on every server, and pass --restore-etcd on one and --rejoin on the others", to)
	}
	return generation.Verdict{}, nil
}

// previous returns the root that boots once the running one is demoted, or nil.
func (m *machine) previous() *Root {
	root := m.Previous
	if !m.Good.is(m.booted.Root) {
		root = m.Good
	}
	if root == nil {
		return nil
	}
	if e := m.entryOf(root.verity()); e == nil || e.Exhausted() {
		return nil
	}
	return root
}

// giveUp fails the trial, and makes the next boot start the old root, which then completes the fallback.
func (m *machine) giveUp(ctx context.Context, reason error) error {
	if m.Move != nil && m.Move.Reason == "" {
		_, m.Move.CutOff = errors.AsType[*host.CutOff](reason)
		m.Move.Reason = oneLine(reason)
		m.dropUndoIfNotAlone(ctx)
	}
	if err := m.save(); err != nil {
		// A full data partition must not keep the node on this root.
		m.Warnf("%v", err)
	}
	return m.demote()
}
