package slot

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/bundler/bundler/internal/node/generation"

	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// Upgrade verifies an update and writes it to the idle slot. Unless StageOnly is set, the next boot tries it.
func Upgrade(ctx context.Context, u *update.Update, o Options) (Plan, error) {
	return change(ctx, o, func(m *machine) (Plan, error) { return m.upgrade(ctx, u) })
}

func (m *machine) upgrade(ctx context.Context, u *update.Update) (Plan, error) {
	if !m.hasBooted() {
		return Plan{}, errNotBooted
	}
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
		repaired, err := m.repairFrom(ctx, p)
		if err != nil {
			return Plan{}, err
		}
		plan, err = m.upgradeAgain(ctx, plan)
		plan.Repaired, plan.Unchanged = repaired, plan.Unchanged && !repaired
		return plan, err
	}
	if err := m.checkPassword(p); err != nil {
		return Plan{}, err
	}
	next := &staged{Settings: p.Settings, Image: p.Image, DropIns: p.DropIns, Templates: p.Templates, Root: Root{
		Slot: m.idle(), Hash: p.Root.Hash, Blocks: p.Root.Blocks, Update: u.Root.Digest,
		Bundle: p.Bundle, Name: p.Name, RKE2: p.Settings.RKE2.Version, OSVersion: p.OSVersion,
	}}
	for _, check := range []func(*staged) error{m.checkSettled, m.checkAge, m.checkRoom} {
		if err := check(next); err != nil {
			return Plan{}, err
		}
	}
	if err := m.checkVolumes(ctx, p); err != nil {
		return Plan{}, err
	}
	charts, again := p.Charts, m.isStaged(p.Root)
	if again {
		next.Accepted = m.Staged.Accepted
	}
	if again || m.AllowOlder {
		charts = nil
	}
	s, verdict, err := m.judgeWithSupplies(ctx, next, charts)
	if err != nil {
		return Plan{}, err
	}
	next.Accepted = verdict.Accepted
	plan, err := m.install(ctx, p, next, s, verdict)
	plan.To.Site = s.site.Summary()
	return plan, err
}

// install stages a root that has been judged, unless the slot holds it already, and activates it unless StageOnly is set.
func (m *machine) install(ctx context.Context, p *update.Platform, next *staged, s supplies, verdict generation.Verdict) (_ Plan, err error) {
	var image []byte
	if m.isStaged(p.Root) {
		if image, err = m.checkStaged(ctx); err != nil {
			m.Warnf("%v; it is written again", err)
		}
	}
	held, changed := image != nil, m.differs(next.Hash, s)
	if held {
		err = m.restage(s, verdict)
	} else {
		image, err = m.stage(ctx, p, next, s)
	}
	if err == nil && !m.DryRun {
		err = generation.Unstage(ctx, m.hostOptions())
	}
	if err != nil {
		return Plan{}, err
	}
	if m.StageOnly {
		plan := Plan{From: m.running(), To: next.Root, State: Staged, Unchanged: held && !changed && m.Staged.Supplied}
		return plan, m.stageArchives(ctx, next.Root)
	}
	return m.activate(ctx, next.Root, image, verdict)
}

// upgradeAgain handles an update that the node runs, or will at its next boot. It may bring a site file or secrets.
func (m *machine) upgradeAgain(ctx context.Context, plan Plan) (Plan, error) {
	given, staged := m.Site != nil || m.Secrets != nil, m.isStaged(plan.To.verity())
	switch {
	case given && plan.State != Pending:
		return m.changeSite(ctx, m.siteOptions())
	case given && !staged:
		return Plan{}, failure.Input.Errorf("this node goes back to %s at its next boot; reboot it first", plan.To)
	case given:
		s, verdict, err := m.judgeWithSupplies(ctx, m.Staged, nil)
		if err != nil {
			return Plan{}, err
		}
		plan.To.Site, plan.Unchanged = s.site.Summary(), !m.differs(plan.To.Hash, s)
		if err := m.restage(s, verdict); err != nil {
			return Plan{}, err
		}
	}
	if m.StageOnly && staged && !m.Staged.Supplied {
		plan.Unchanged = false
		return plan, m.stageArchives(ctx, m.Staged.Root)
	}
	return plan, nil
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
func (m *machine) stage(ctx context.Context, p *update.Platform, next *staged, s supplies) (image []byte, err error) {
	err = m.withPartition(m.booted.Slot, os.O_RDONLY, func(running device) error {
		return m.withChunks(ctx, p, io.NewSectionReader(running, 0, m.booted.Root.TreeOffset()), func() (err error) {
			if image, err = m.inspect(ctx, p); err != nil {
				return unchanged(err)
			}
			keys, err := m.checkEncryption(p, image)
			if err != nil {
				return unchanged(err)
			}
			if m.DryRun {
				return nil
			}
			return m.withPolicyKeys(keys, func() error { return m.write(ctx, p, next, s, image) })
		})
	})
	return image, err
}

func unchanged(err error) error { return fmt.Errorf("%w\nthe node is unchanged", err) }

// inspect checks the update's content and returns its kernel image.
func (m *machine) inspect(ctx context.Context, p *update.Platform) ([]byte, error) {
	image, err := p.ReadImage(ctx)
	if err != nil {
		return nil, err
	}
	if root, err := uki.RootOf(image); err != nil || root != p.Root {
		return nil, failure.Verification.Errorf("the update's kernel image does not boot its root; build it again")
	}
	if err := m.checkFirmware(image); err != nil {
		return nil, err
	}
	// Verify the root before overwriting the idle slot, so that a damaged update does not cost the node its other root.
	if m.DryRun || !m.Remote && (m.Previous != nil || m.Staged != nil || m.Copied) {
		err = p.CheckRoot(ctx)
	}
	return image, err
}
