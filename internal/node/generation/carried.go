package generation

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Carried is a bundle in the read-only root of a disk, where dm-verity vouches for it.
type Carried struct {
	Digest store.Digest
	// Config lists only the entries that the node must make.
	Config bundle.Config
	// Baked lists what the root has under /etc. Such a path is left alone unless the node wrote
	// it for another root: removing that copy from the overlay would hide the root's file as well.
	Baked    []bundle.Entry
	Identity inventory.Identity
	// Repair compares the node's files with the generation even if that is the active one.
	Repair bool
}

// Adopt makes the root's bundle the active generation. RKE2's programs have changed
// with the root already, so no rule of age applies and etcd is left as it is.
func Adopt(ctx context.Context, c Carried, o Options) (Plan, error) {
	return withRun(ctx, o, func(r *run) (Plan, error) { return r.adopt(ctx, c) })
}

func (r *run) adopt(ctx context.Context, c Carried) (Plan, error) {
	if err := r.checkIdentified(c.Identity); err != nil {
		return Plan{}, err
	}
	platform := &bundle.Platform{Config: c.Config}
	platform.Entries = slices.Clone(platform.Entries)
	for _, entry := range c.Baked {
		if _, written := r.state.Owned[entry.Path]; written {
			platform.Entries = append(platform.Entries, entry)
		}
	}
	to, generated, err := r.derive(c.Digest, platform, c.Identity)
	if err != nil {
		return Plan{}, err
	}
	to = r.recognise(to)
	if to.is(r.state.Current) && r.state.Switch == nil && !c.Repair && !r.tokenDiffers() {
		return Plan{From: to.summary(), To: *to.summary(), Bootstrap: to.Bootstrap, Joins: to.Joins, Changes: []Change{}, Unchanged: true}, nil
	}
	r.locate = func(f file) string { return bootspec.ContentDir + "/" + f.Digest.Hex() }
	for name, data := range generated {
		if f, _ := to.find(name); f.Size > 0 {
			r.texts[f.pooled()] = data
		}
	}
	w := r.newWork(to, false)
	err = r.planAdoption(ctx, w)
	if err == nil && !r.DryRun {
		err = r.beginWriting()
	}
	if err != nil {
		return Plan{}, err
	}
	// Package slot did the rest before the reboot, and systemd starts RKE2.
	return r.execute(ctx, w, []step{r.begin, r.converge, r.commit, r.finish}, []step{r.tidy})
}

// planAdoption is prepare and review for a disk. A new root was judged before the reboot, and is too late to refuse.
func (r *run) planAdoption(ctx context.Context, w *work) error {
	if err := checkRole(r.role(w.to), w.to.Role, diskRoleRemedy); err != nil {
		return err
	}
	if err := r.survey(w, nil); err != nil {
		return nodestate.NeedsOwner(err)
	}
	if err := r.checkHost(w, true); err != nil {
		return err
	}
	newRoot := r.state.Current != nil && r.state.Current.Digest != w.to.Digest
	if !newRoot && (!w.Resumed || r.tokenDiffers()) {
		if err := r.checkPlace(w, r.filesAfter(w.to)); err != nil {
			return err
		}
	}
	if err := r.preflight(ctx, w, true); err != nil {
		return err
	}
	if err := r.planEdits(w); err != nil {
		return err
	}
	r.completePlan(ctx, w)
	return nil
}

// AdmitCarried follows Adopt. It is Admit for a disk's first boot, which has no network yet unless somebody ran it by hand.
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
	"give `bundler-node upgrade` an update or, to set its name or token or to repair its files, run `bundler-node first-boot`")
