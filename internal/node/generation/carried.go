package generation

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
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
	Baked []bundle.Entry
	// Pool is the folder that holds each content under its digest.
	Pool     string
	Identity inventory.Identity
	// Repair compares the node's files with the generation even if that is the active one.
	Repair bool
	// Unsynced is rootfs.Disk.Unsynced.
	Unsynced bool

	generated map[string][]byte
}

// Adopt makes the root's bundle the active generation. RKE2's programs have changed
// with the root already, so no rule of age applies and etcd is left as it is.
func Adopt(ctx context.Context, c Carried, o Options) (_ Plan, err error) {
	o.carried, o.unsynced = &c, c.Unsynced
	r, err := open(ctx, o)
	if err != nil {
		return Plan{}, err
	}
	defer func() { err = r.close(err) }()

	platform := &bundle.Platform{Config: c.Config}
	platform.Entries = slices.Clone(platform.Entries)
	for _, entry := range c.Baked {
		if _, written := r.state.Owned[entry.Path]; written {
			platform.Entries = append(platform.Entries, entry)
		}
	}
	id, err := r.enrol(ctx, c.Identity, &c.Config)
	if err != nil {
		return Plan{}, err
	}
	to, generated, err := newGeneration(c.Digest, platform, id, r.hasToken())
	if err != nil {
		return Plan{}, err
	}
	to, c.generated = r.recognise(to), generated
	if to.is(r.state.Current) && r.state.Switch == nil && !c.Repair && !r.tokenDiffers() {
		return Plan{From: to.summary(), To: *to.summary(), Bootstrap: to.Bootstrap, Joins: to.Joins, Changes: []Change{}, Unchanged: true}, nil
	}
	w, err := r.prepare(ctx, to, false)
	if err == nil {
		err = r.review(ctx, w)
	}
	if err == nil && !r.DryRun {
		err = r.beginWriting()
	}
	if err != nil {
		return Plan{}, err
	}
	return r.execute(ctx, w)
}

// AdmitCarried follows Adopt. It is Admit for a disk's first boot, which has no network yet unless somebody ran it by hand.
func AdmitCarried(ctx context.Context, o Options) error {
	r := newRun(o)
	var err error
	if r.state, _, err = readState(r.disk); err != nil {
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
func OnDisk(h *host.Host) bool {
	info, _ := rootdir.OpenChroot(h.Root).Stat(bootspec.MountsFile)
	return info != nil
}

var errOnDisk = failure.Input.Errorf("this node runs from a disk that bundler built, whose read-only root holds RKE2 and the bundle, so it changes only with that root; " +
	"give `bundler-node upgrade` an update or, to set its name or token or to repair its files, run `bundler-node first-boot`")
