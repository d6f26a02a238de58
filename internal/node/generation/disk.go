package generation

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Carried is the bundle in a disk's root. dm-verity protects it, so it is not verified again.
type Carried struct {
	Digest store.Digest
	// Config lists only the entries that the node must create. It is what tailor.Config returned for Site.
	Config bundle.Config
	Site   *site.File
	// SiteJudged means that a change to Site has passed the rules already. Back means that it is a rollback.
	SiteJudged, Back bool
	// Baked lists the entries that the root holds under /etc. Such a path is left alone, unless the node wrote it for
	// another root. It is then rewritten, since deleting it from the overlay would hide the root's file too.
	Baked    []bundle.Entry
	Identity inventory.Identity
	// Repair compares the node's files with the generation even if that is the active one.
	Repair bool
	// Running means that RKE2 may be running. A switch that needs a restart then stays unfinished until Restarted.
	Running bool
}

// Adopt makes the root's bundle the active generation. RKE2's programs have already changed with the root, so it
// neither checks the bundle's age nor touches etcd.
func Adopt(ctx context.Context, c Carried, o Options) (Plan, error) {
	return withRun(ctx, o, func(r *run) (Plan, error) { return r.adopt(ctx, c) })
}

func (r *run) adopt(ctx context.Context, c Carried) (Plan, error) {
	if err := r.checkIdentified(c.Identity); err != nil {
		return Plan{}, err
	}
	if !c.SiteJudged && !c.Back {
		r.Site = c.Site
	}
	if err := r.checkSecretsOfNewSite(c.Config, c.Identity.Role); err != nil {
		return Plan{}, err
	}
	config := c.Config
	config.Entries = slices.Clone(config.Entries)
	for _, entry := range c.Baked {
		if _, written := r.state.Owned[entry.Path]; written {
			config.Entries = append(config.Entries, entry)
		}
	}
	to, generated, err := r.deriveTailored(c.Digest, config, c.Site, c.Identity, r.readCarried)
	if err != nil {
		return Plan{}, err
	}
	to = r.recognise(to)
	if to.is(r.state.Current) && r.state.Switch == nil && !c.Repair && !r.tokenDiffers() && len(r.Secrets) == 0 {
		return Plan{From: to.summary(), To: *to.summary(), Bootstrap: to.Bootstrap, Joins: to.Joins, Changes: []Change{}, Unchanged: true}, nil
	}
	r.locate = func(f file) string { return bootspec.ContentDir + "/" + f.Digest.Hex() }
	for name, data := range generated {
		if f, _ := to.find(name); f.Size > 0 {
			r.texts[f.pooled()] = data
		}
	}
	w := r.newWork(to, c.Back && r.state.Current != nil)
	err = r.planAdoption(ctx, w, c.SiteJudged && r.renews(to))
	if err == nil && !r.DryRun {
		err = r.beginWriting()
	}
	if err != nil {
		return Plan{}, err
	}
	// Package slot did the rest before the reboot, and systemd or package firstboot starts RKE2.
	steps := []step{r.begin, r.converge, r.commit}
	if !c.Running || !w.Restart {
		steps = append(steps, r.finish)
	}
	if c.Repair && r.renews(to) && r.Host.Live() && !w.Resumed {
		steps = slices.Insert(steps, 0, func(ctx context.Context, w *work) error { return r.beforeSwitch(ctx, w.to) })
	}
	return r.execute(ctx, w, steps, []step{r.tidy})
}

// Restarted finishes the switch that Adopt has left waiting for RKE2 to restart.
func Restarted(ctx context.Context, o Options) error {
	_, err := withRun(ctx, o, func(r *run) (struct{}, error) {
		if r.state.unfinished() != nil {
			return struct{}{}, nil // another run has begun a switch since
		}
		return struct{}{}, r.finish(ctx, nil)
	})
	return err
}

// planAdoption is prepare and review for a disk. A new root was judged before the reboot, and is too late to refuse.
// So is a new site file, if judged is set.
func (r *run) planAdoption(ctx context.Context, w *work, judged bool) error {
	if err := checkRole(r.role(w.to), w.to.Role, diskRoleRemedy); err != nil {
		return err
	}
	if err := r.checkSecrets(w.to, r.state.Current != nil); err != nil {
		return err
	}
	if err := r.survey(w, nil); err != nil {
		return nodestate.NeedsOwner(err)
	}
	if err := r.planSecrets(w); err != nil {
		return err
	}
	if err := r.checkHost(w, true); err != nil {
		return err
	}
	newRoot := r.state.Current != nil && r.state.Current.Digest != w.to.Digest
	if !newRoot && !judged && (!w.Resumed || r.tokenDiffers() || r.replacedSecrets(w.to) != nil) {
		if err := r.checkMembership(w, w.withSecrets(r.filesAfter(w.to))); err != nil {
			return err
		}
	}
	renewal := r.renews(w.to) && !judged && !w.Resumed && !w.rollback
	if renewal {
		if err := checkPeers(w.to, r.awaitedPeers(w.to)); err != nil {
			return err
		}
	}
	// The machine has yet to get a new address, so the network that it has says nothing about a site file with one.
	if err := r.preflight(ctx, w, !renewal || slices.Contains(w.to.Accepted, nodeAddress)); err != nil {
		return err
	}
	if err := r.planEdits(w); err != nil {
		return err
	}
	r.completePlan(ctx, w)
	return nil
}

// AdmitCarried is Admit for first boot. The network may be down, so it asks other servers only if Start is set.
func AdmitCarried(ctx context.Context, o Options) error {
	r := newRun(o)
	if err := r.load(); err != nil {
		return err
	}
	switch {
	case r.state.Current.Role != rke2.Server:
		return nil
	case r.Start != "":
		return r.admit(ctx, 1)
	}
	r.rememberEtcd()
	return r.checkEtcd()
}

// OnDisk reports whether the node runs from a disk that bundler built.
func OnDisk(h *host.Host) bool { return h.Chroot().Has(bootspec.MountsFile) }

var errOnDisk = failure.Input.Errorf("this node runs from a disk that bundler built, whose read-only root holds RKE2 and the bundle, so it changes only with that root; " +
	"give `bundler-node upgrade` an update, give --site or --secrets with no BUNDLE or, to set its name or token or to repair its files, run `bundler-node first-boot`")
