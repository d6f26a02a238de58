package slot

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/bundler/bundler/internal/node/generation"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Upgrade verifies an update and writes it to the idle slot. Unless StageOnly is set, the next boot tries it.
func Upgrade(ctx context.Context, u *update.Update, o Options) (Plan, error) {
	return change(ctx, o, func(m *machine) (Plan, error) { return m.upgrade(ctx, u) })
}

func (m *machine) upgrade(ctx context.Context, u *update.Update) (Plan, error) {
	if err := m.checkSignature(ctx, u); err != nil {
		return Plan{}, err
	}
	p, err := u.Platform(ctx, m.release.Arch)
	if err != nil {
		return Plan{}, err
	}
	if err := m.unmountStale(ctx); err != nil {
		return Plan{}, err
	}
	if plan, reached := m.reached(p.Root); reached {
		if m.StageOnly && m.isStaged(p.Root) && !m.Staged.Supplied {
			plan.Unchanged = false
			return plan, m.stageArchives(ctx, m.Staged.Root)
		}
		return plan, nil
	}
	next := &staged{Settings: p.Settings, Image: p.Image, DropIns: p.DropIns, Root: Root{
		Slot: m.idle(), Hash: p.Root.Hash, Blocks: p.Root.Blocks, Update: u.Root.Digest,
		Bundle: p.Bundle, Name: p.Name, RKE2: p.Settings.RKE2.Version, OSVersion: p.OSVersion,
	}}
	for _, check := range []func(*staged) error{m.checkSettled, m.checkAge, m.checkRoom} {
		if err := check(next); err != nil {
			return Plan{}, err
		}
	}
	charts, again := p.Charts, m.isStaged(p.Root)
	if again {
		next.Accepted = m.Staged.Accepted
	}
	if again || m.AllowOlder {
		charts = nil
	}
	verdict, err := m.judge(ctx, next, charts)
	if err != nil {
		return Plan{}, err
	}
	next.Accepted = verdict.Accepted
	var image []byte
	if again {
		if image, err = m.checkStaged(ctx); err != nil {
			m.Warnf("%v; it is written again", err)
		}
	}
	held := image != nil
	if !held {
		if image, err = m.stage(ctx, p, next); err != nil {
			return Plan{}, err
		}
	}
	if m.StageOnly {
		plan := Plan{From: m.running(), To: next.Root, State: Staged, Unchanged: held && m.Staged.Supplied}
		return plan, m.stageArchives(ctx, next.Root)
	}
	return m.activate(ctx, next.Root, image, verdict)
}

// reached reports whether the node already runs root, or will at its next boot, and returns a plan that says so.
func (m *machine) reached(root bootspec.Root) (Plan, bool) {
	plan := Plan{From: m.running(), To: m.running(), State: m.state(), Unchanged: true}
	if pending := m.pending(); pending != nil {
		plan.To, plan.State = *pending, Pending
	}
	return plan, plan.To.is(root)
}

// stage verifies the update, writes its root to the idle slot, and returns its kernel image.
func (m *machine) stage(ctx context.Context, p *update.Platform, next *staged) (image []byte, err error) {
	own, err := m.imageOf(m.booted.Root)
	if err != nil {
		return nil, err
	}
	err = m.withPartition(m.booted.Slot, os.O_RDONLY, func(running device) (err error) {
		if image, err = m.inspect(ctx, p, io.NewSectionReader(running, 0, m.booted.Root.TreeOffset()), io.NewSectionReader(bytes.NewReader(own), 0, int64(len(own)))); err != nil {
			return fmt.Errorf("%w\nthe node is unchanged", err)
		}
		if m.DryRun {
			return nil
		}
		return m.write(ctx, p, next, image)
	})
	return image, err
}

// inspect checks the update's content and returns its kernel image. A delta borrows what it omits from held.
func (m *machine) inspect(ctx context.Context, p *update.Platform, held ...*io.SectionReader) ([]byte, error) {
	m.Stepf("Checking the update")
	if err := p.Borrow(ctx, held...); err != nil {
		return nil, err
	}
	image, err := p.ReadImage(ctx)
	if err != nil {
		return nil, err
	}
	if root, err := rootOf(image); err != nil || root != p.Root {
		return nil, failure.Verification.Errorf("the update's kernel image does not boot its root; build it again")
	}
	if err := m.checkFirmware(image); err != nil {
		return nil, err
	}
	// Verify the root before overwriting the idle slot, so that a damaged update does not cost the node its other root.
	if m.DryRun || !m.Remote && (m.Previous != nil || m.Staged != nil) {
		err = p.WriteRoot(ctx, io.Discard)
	}
	return image, err
}

// Activate makes the next boot try the staged root.
func Activate(ctx context.Context, o Options) (Plan, error) {
	o.StageOnly = false
	return change(ctx, o, func(m *machine) (Plan, error) { return m.activateStaged(ctx) })
}

func (m *machine) activateStaged(ctx context.Context) (Plan, error) {
	if m.Staged == nil {
		return Plan{}, failure.Input.Errorf("nothing is staged on this node; stage an update with `bundler-node upgrade --stage` first")
	}
	if plan, reached := m.reached(m.Staged.verity()); reached {
		return plan, nil
	}
	verdict, err := m.judge(ctx, m.Staged, nil)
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

// activate records the move before it adds the boot entry, so that no root boots without the record expecting it.
func (m *machine) activate(ctx context.Context, to Root, image []byte, verdict generation.Verdict) (Plan, error) {
	to.Snapshot = verdict.Kept
	owed, err := m.restoreOf(ctx, verdict)
	if err != nil {
		return Plan{}, err
	}
	next := &move{To: to, Restore: owed}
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
	return Plan{From: m.running(), To: next.To, State: Pending, Snapshot: verdict.Save, Restore: verdict.Restore, Rejoin: verdict.Rejoin}, m.addEntry(image)
}
