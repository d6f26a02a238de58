package slot

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/generation"
)

// Activate makes the next boot try the staged root. If a site file was staged after that, it switches to the file instead.
func Activate(ctx context.Context, o Options) (Plan, error) {
	o.StageOnly = false
	return change(ctx, o, func(m *machine) (Plan, error) { return m.activateStaged(ctx) })
}

func (m *machine) activateStaged(ctx context.Context) (Plan, error) {
	if plan, ok, err := m.activateSite(ctx); ok {
		return plan, err
	}
	if !m.hasBooted() {
		return Plan{}, errNotBooted
	}
	if m.Staged == nil {
		return Plan{}, failure.Input.Errorf("nothing is staged on this node; stage an update with `bundler-node upgrade --stage` first")
	}
	if plan, reached := m.reached(m.Staged.verity()); reached {
		return plan, nil
	}
	s, verdict, err := m.judgeWithSupplies(ctx, m.Staged, nil)
	if err != nil {
		return Plan{}, err
	}
	image, err := m.checkStaged(ctx)
	if err != nil {
		return Plan{}, fmt.Errorf("%w; stage the update again", err)
	}
	if err := m.checkFirmware(image); err != nil {
		return Plan{}, err
	}
	if err := m.keepSupplies(m.Staged.Hash, s); err != nil {
		return Plan{}, err
	}
	plan, err := m.activate(ctx, m.Staged.Root, image, verdict)
	plan.To.Site = s.site.Summary()
	return plan, err
}

// activate records the move before it adds the boot entry, so that no root boots without the record expecting it.
func (m *machine) activate(ctx context.Context, to Root, image []byte, verdict generation.Verdict) (Plan, error) {
	to.Snapshot = verdict.Kept
	owed, err := m.restoreOf(ctx, verdict)
	if err != nil {
		return Plan{}, err
	}
	next := &move{To: to, Restore: owed, Reached: !m.DryRun && m.Host.ReachAPI(ctx) == nil}
	if err := m.saveEtcd(ctx, next, verdict); err != nil {
		return Plan{}, err
	}
	if !m.DryRun {
		if err := generation.BeforeSwitch(ctx, to.Bundle, m.hostOptions()); err != nil {
			return Plan{}, err
		}
	}
	m.Move = next
	if err := m.save(); err != nil {
		return Plan{}, err
	}
	// The root to fall back to is not counted, so that the boot loader never runs out of entries.
	if err := m.recount(m.booted.Root, uki.Entry.Uncounted); err != nil {
		return Plan{}, err
	}
	plan := Plan{From: m.running(), To: next.To, State: Pending, Snapshot: verdict.Save, Restore: verdict.Restore, Rejoin: verdict.Rejoin}
	return plan, m.addEntry(image, m.nextEntry().Counting(uki.OnTrial, uki.TrialTries))
}
