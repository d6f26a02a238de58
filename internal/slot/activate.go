package slot

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/host"
	"github.com/bundler/bundler/internal/node"
)

// Activate has the next boot try the staged root.
func Activate(ctx context.Context, o Options) (plan Plan, err error) {
	o.StageOnly = false
	err = withMachine(ctx, o, func(m *machine) (err error) {
		if plan, err = m.activateStaged(ctx); err != nil {
			return err
		}
		return m.end(ctx, &plan)
	})
	return plan, err
}

func (m *machine) activateStaged(ctx context.Context) (Plan, error) {
	if m.Staged == nil {
		return Plan{}, failure.Input.Errorf("nothing is staged on this node; stage an update with `bundler-node upgrade --stage` first")
	}
	if plan, reached := m.reached(m.Staged.verity()); reached {
		return plan, nil
	}
	verdict, err := m.judge(ctx, m.Staged)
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
	return m.activate(ctx, m.Staged.Root, image, verdict)
}

// activate records the move before it adds the entry, so that no root boots unexpected.
func (m *machine) activate(ctx context.Context, to Root, image []byte, verdict node.Verdict) (Plan, error) {
	to.Snapshot = verdict.Kept
	next := &move{To: to, Restore: restoreOf(verdict)}
	if err := m.saveEtcd(ctx, next, verdict); err != nil {
		return Plan{}, err
	}
	if !m.DryRun {
		if err := node.BeforeSwitch(ctx, to.Bundle, m.rules()); err != nil {
			return Plan{}, err
		}
	}
	m.Move = next
	if err := m.save(); err != nil {
		return Plan{}, err
	}
	return Plan{From: m.running(), To: next.To, State: Pending, Snapshot: verdict.Save, Restore: verdict.Restore}, m.addEntry(image)
}

func restoreOf(verdict node.Verdict) *restore {
	if verdict.Restore == "" {
		return nil
	}
	return &restore{Install: verdict.Install, Snapshot: verdict.Restore, First: verdict.First}
}

// saveEtcd takes the snapshot that the verdict asks for, if any.
func (m *machine) saveEtcd(ctx context.Context, next *move, verdict node.Verdict) error {
	if !verdict.Save || m.DryRun {
		return nil
	}
	if err := m.snapshot(ctx, next, verdict); err != nil {
		return fmt.Errorf("the node stays on RKE2 %s, since there is no way back without a snapshot: %w", m.release.RKE2, err)
	}
	return nil
}

// snapshot also decides whether a fallback restores it. One server of several must not: the cluster has gone on without it.
func (m *machine) snapshot(ctx context.Context, next *move, verdict node.Verdict) error {
	m.Stepf("Saving a snapshot of etcd")
	series := m.release.RKE2.Series()
	saved, err := m.Host.Snapshot(ctx, verdict.Install, "bundler-before-"+next.To.Hash.Hex()[:12])
	if errors.Is(err, host.ErrExternalDatastore) {
		m.Warnf("%v; bundler cannot take this server back to %s", err, series)
		return nil
	}
	if err != nil || saved == "" {
		return err
	}
	next.To.Snapshot = &node.Snapshot{Series: series, Path: saved}
	if next.Back {
		return nil
	}
	alone, err := m.Host.OnlyServer(ctx)
	if alone {
		next.Undo = &restore{Install: verdict.Install, Snapshot: saved, First: true}
		next.Untouched = true
	}
	return err
}
