package slot

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/disk/verity"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// maxReturns ends a loop between the roots, if the good one is sound and still cannot boot.
const maxReturns = 3

// displaced reports whether the previous root runs because the good one could not, and not by somebody's choice.
func (m *machine) displaced() bool {
	if m.Move != nil || !m.Previous.is(m.booted.Root) || !m.heals(m.Good) {
		return false
	}
	e := m.entryOf(m.Good.verity())
	if len(m.Returns) > 0 || e == nil || e.Exhausted() {
		return true
	}
	_, err := m.soundImage(e, *m.Good)
	return err != nil
}

// returning reports whether the previous root runs only until it has rebooted into the good one.
func (m *machine) returning() bool {
	return m.Move == nil && m.Previous.is(m.booted.Root) && slices.Contains(m.Returns, m.Host.BootID())
}

func (m *machine) errReturning() error {
	return failure.Input.Errorf("this node has started its previous root, but %s is sound, so it goes back to that; wait for it to reboot", m.Good)
}

// settleOnPrevious goes back to the good root if that is sound, as after power cuts. Otherwise the node stays on this one.
func (m *machine) settleOnPrevious(ctx context.Context) error {
	good := *m.Good
	var damage error
	if !m.returning() {
		damage = m.checkSlot(ctx, good)
	}
	if damage == nil {
		damage = m.mendImage(good)
	}
	switch {
	case verity.Damaged(damage):
		m.stay(Fallback{From: good, Cause: Damaged, Reason: oneLine(damage)})
		return nil
	case damage != nil:
		return damage
	case m.returning():
	case len(m.Returns) < maxReturns:
		m.Returns = append(m.Returns, m.Host.BootID())
		if err := m.save(); err != nil {
			return err
		}
	default:
		return m.giveUpSound(good)
	}
	return m.recount(good.verity(), m.counter)
}

// giveUpSound stays on this root. If RKE2 cannot run here, the next boot gives the sound one a trial, as an upgrade would.
func (m *machine) giveUpSound(good Root) error {
	m.stay(Fallback{From: good, Cause: Unbootable, Reason: fmt.Sprintf("it is sound, but finished none of its last %d boots", (maxReturns+1)*uki.GoodTries)})
	if m.heldFor() == nil {
		return nil
	}
	// The entry changes first, since with a move on record, an exhausted entry would count as a failed trial.
	m.Move = &move{To: good}
	return m.recount(good.verity(), func(e uki.Entry) uki.Entry { return e.Counting(uki.OnTrial, uki.TrialTries) })
}

// stay makes the running root the good one. The update of the other is not refused, since it has passed its trial.
func (m *machine) stay(f Fallback) {
	if m.crossesMinor() {
		f.HeldFor = m.Good
	}
	m.Warnf("this node fell back from %s: %s", f.From, f.Reason)
	m.markGood(m.running(), nil)
	m.Fallback = &f
	m.Damage = slices.DeleteFunc(m.Damage, func(d Damage) bool { return !d.Repaired })
}

// crossesMinor reports whether going to the previous root would change the minor version of a server's datastore. That
// needs a snapshot or a restore, and so never happens unattended.
func (m *machine) crossesMinor() bool {
	if m.Previous == nil || m.Previous.RKE2.Minor == m.Good.RKE2.Minor {
		return false
	}
	active, err := generation.Active(m.Host)
	return err != nil || active != nil && active.Role == rke2.Server && !m.Host.EtcdDisabled()
}

// mustHold reports whether RKE2 must not start, for a boot that has failed to settle the record.
func (m *machine) mustHold() bool {
	return m.Good.is(m.booted.Root) && m.heldFor() != nil || m.Move == nil && m.Previous.is(m.booted.Root) && m.crossesMinor()
}

// acceptFallback is a rollback on a server that is held back. The root has changed already, and etcd now follows.
func (m *machine) acceptFallback(ctx context.Context) (Plan, error) {
	from, to := *m.heldFor(), m.running()
	verdict, err := generation.JudgeRollback(ctx, to.Bundle, to.RKE2, from.Snapshot, m.hostOptions())
	if err != nil {
		return Plan{}, err
	}
	if verdict.Restore == "" && !verdict.Rejoin {
		return Plan{}, failure.Input.Errorf("this root has a later minor version than %s, so etcd cannot go back for it; install that root's update again", from)
	}
	owed, err := m.restoreOf(ctx, verdict)
	if err == nil {
		err = m.restore(ctx, owed)
	}
	if err != nil {
		return Plan{}, err
	}
	m.Fallback.HeldFor, m.Fallback.Restored = nil, verdict.Restore
	return Plan{From: from, To: to, State: Pending, Restore: verdict.Restore, Rejoin: verdict.Rejoin}, m.save()
}
