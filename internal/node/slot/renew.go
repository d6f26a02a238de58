package slot

import (
	"context"
	"errors"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/supply"
)

// Renew gives the running root another site file or other secrets, with no reboot.
func Renew(ctx context.Context, o firstboot.Options) (plan generation.Plan, err error) {
	common := Options{Host: o.Host, DryRun: o.DryRun, Stepf: o.Stepf, Warnf: o.Warnf}
	if o.Password != "" {
		if err := firstboot.SetPassword(ctx, o); err != nil {
			return plan, err
		}
		o.Password = ""
	}
	// Arrive locks the node itself, so it cannot wait for FirstBoot to call it.
	o.Arrive = nil
	if !o.DryRun && !o.StageOnly {
		if err := Arrive(ctx, common); err != nil {
			return plan, err
		}
	}
	err = withRoot(ctx, common, func(m *machine) (err error) {
		plan, err = m.renew(ctx, o)
		return err
	})
	return plan, err
}

// withRoot is withMachine, but also takes a root that has not booted, which has neither slots nor a record of them.
func withRoot(ctx context.Context, o Options, do func(*machine) error) error {
	if m, err := openMachine(ctx, o); errors.Is(err, errNotBooted) {
		return do(m)
	}
	return withMachine(ctx, o, do)
}

func (m *machine) renew(ctx context.Context, o firstboot.Options) (generation.Plan, error) {
	if next := m.pending(); next != nil && o.Site != nil {
		return generation.Plan{}, failure.Input.Errorf("this node goes on to %s at its next boot, which would undo a new site file; reboot it first, or give the file to upgrade with that update", next)
	}
	return firstboot.FirstBoot(ctx, o)
}

// siteOptions are those of a change of the running root's site file or secrets, by upgrade, activate or rollback.
func (m *machine) siteOptions() firstboot.Options {
	return firstboot.Options{
		Host: m.Host, Site: m.Site, Secrets: m.Secrets, Keys: m.Keys, Reconfigure: m.Reconfigure, AllowOlder: m.AllowOlder,
		DryRun: m.DryRun, StageOnly: m.StageOnly, NoStart: m.NoStart, Peers: m.Peers, Stepf: m.Stepf, Warnf: m.Warnf,
		Arrive: m.checkArrived,
	}
}

// checkArrived stands in for Arrive while the node is locked. It refuses to start an RKE2 that Arrive has held back.
func (m *machine) checkArrived(ctx context.Context) error {
	if m.Move != nil && m.Move.To.is(m.booted.Root) && !m.Move.Admitted || m.returning() || m.stranded(ctx) {
		return failure.Input.Errorf("this node has not finished its change of root; run `bundler-node first-boot` to see why")
	}
	return nil
}

// changeSite is renew with the plan of a disk.
func (m *machine) changeSite(ctx context.Context, o firstboot.Options) (Plan, error) {
	from := m.withSite(new(m.running()))
	done, err := m.renew(ctx, o)
	plan := Plan{From: *from, To: *from, State: m.state(), Unchanged: done.Unchanged, Addons: done.Addons, Renewal: &done}
	if done.To.Site != "" {
		plan.To.Site = &site.Summary{Name: done.To.Site, Revision: done.To.SiteRevision, Digest: done.To.SiteDigest}
	}
	if done.Staged && !done.Unchanged {
		plan.State = Staged
	}
	return plan, err
}

// ownRecord returns the running root's site files. One that cannot be read is empty, so the root can still be changed.
func (m *machine) ownRecord() *supply.Record {
	record, err := supply.Read(m.disk, firstboot.RootID(m.disk, m.release.Digest))
	if err != nil {
		m.Warnf("%v", err)
	}
	return record
}

// activateSite switches to a staged site file, or finishes an interrupted change of one. ok is false if there is neither.
func (m *machine) activateSite(ctx context.Context) (_ Plan, ok bool, _ error) {
	staged, unfinished, err := generation.StagedSite(m.Host)
	if err != nil {
		return Plan{}, true, err
	}
	// An upgrade that was staged is not held up by a first boot that failed, since it may be the remedy.
	unfinished = m.ownRecord().Unfinished != "" || unfinished && (m.Staged == nil || firstboot.Failure(m.Host) == "")
	if m.pending() != nil || staged == nil && !unfinished {
		return Plan{}, false, nil
	}
	o := m.siteOptions()
	if !unfinished {
		o.Staged = staged
	}
	plan, err := m.changeSite(ctx, o)
	return plan, true, err
}
