package generation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// WayBack is what a server does about etcd when it goes back a minor version.
type WayBack string

const (
	// RestoreEtcd resets the cluster to the snapshot from before the upgrade. Exactly one server must do that.
	RestoreEtcd WayBack = "restore-etcd"
	// Rejoin sets the server's data aside, and has it join the one that was restored.
	Rejoin WayBack = "rejoin"
)

// checkMinor refuses to skip a minor version, and decides what happens to etcd.
func (r *run) checkMinor(ctx context.Context, w *work) error {
	to, from, begun := w.to, r.running(), r.state.unfinished()
	if begun != nil && r.state.Switch.WayBack != "" && !to.is(begun) {
		return failure.Input.Errorf("this server was interrupted while it took etcd back for RKE2 %s; finish that first, with activate", begun.RKE2)
	}
	if to.is(begun) {
		w.Restore, w.Rejoin, w.others = r.state.Switch.Restore, r.state.Switch.WayBack == Rejoin, r.state.Switch.Others
		return nil
	}
	if from == nil {
		return nil
	}
	// A reboot or a package's scriptlet may have started the version of an unfinished switch.
	highest := from
	if begun != nil && begun.RKE2.Minor > from.RKE2.Minor {
		highest = begun
	}
	if err := cmp.Or(checkSkew(from.RKE2, to.RKE2), checkSkew(highest.RKE2, to.RKE2)); err != nil {
		return err
	}
	switch {
	case to.Role != rke2.Server:
	case r.Host.EtcdDisabled():
		if to.RKE2.Minor > highest.RKE2.Minor {
			if err := r.checkEtcdGoesFirst(ctx, to.RKE2); err != nil {
				return err
			}
		}
	case to.RKE2.Minor > highest.RKE2.Minor:
		w.Snapshot = true
	case to.RKE2.Minor == highest.RKE2.Minor:
		to.Snapshot = highest.Snapshot
	default:
		return r.planWayBack(ctx, w, highest)
	}
	if r.WayBack == RestoreEtcd && !w.Resumed {
		return failure.Input.Errorf("--restore-etcd is for a server with etcd that goes back a minor version, which this one does not; leave it out")
	}
	return nil
}

// planWayBack requires a flag that says which server restores etcd, since two restores would make two clusters.
func (r *run) planWayBack(ctx context.Context, w *work, from *generation) error {
	step := fmt.Sprintf("a server cannot go back from RKE2 %s to %s", from.RKE2, w.to.RKE2)
	switch {
	case !r.Host.RunsEtcd():
		return fmt.Errorf("%s: %w", step, host.ErrExternalDatastore)
	case r.StageOnly:
		return nil
	case r.WayBack == "":
		return failure.Input.Errorf("%s with etcd as it is. Stop RKE2 on every server, then pass --restore-etcd on one of them, "+
			"which loses every change to the cluster since the upgrade, and --rejoin on each of the others", step)
	case r.WayBack == Rejoin && from.OnlyEtcd:
		return failure.Input.Errorf("--rejoin needs another server with etcd, and cluster.nodes lists none; pass --restore-etcd here, and no flag on the other servers")
	case r.WayBack == Rejoin:
		w.Rejoin, w.others = true, r.joinURLs(w.to)
		if len(w.others) == 0 {
			return failure.Input.Errorf("--rejoin needs another server, and this one knows of none; on a cluster's only server, pass --restore-etcd")
		}
		return nil
	case from.Snapshot == nil || from.Snapshot.Series != w.to.RKE2.Series():
		return failure.Input.Errorf("%s with --restore-etcd, which needs the etcd snapshot from before that upgrade, and none was taken on this node; "+
			"restore a server that has one and pass --rejoin here, or stay on %s", step, from.RKE2.Series())
	}
	info, err := r.disk.Stat(from.Snapshot.Path)
	if err != nil {
		return err
	}
	if info == nil || info.Size() == 0 {
		return failure.Input.Errorf("%s without the etcd snapshot from before that upgrade, and %s is missing or empty; put it back from a backup", step, from.Snapshot.Path)
	}
	w.Restore, w.others = from.Snapshot.Path, r.otherServers(ctx, w.to)
	return r.Host.CheckAlone(ctx, w.others)
}

// joinURLs lists where this server may find its cluster, starting with what its settings say. to may be nil.
func (r *run) joinURLs(to *generation) []string {
	var urls []string
	if own := r.Host.JoinAddress(); own != "" {
		urls = append(urls, own)
	}
	for _, g := range []*generation{r.state.Current, to} {
		if g != nil {
			urls = append(urls, g.Servers...)
		}
	}
	// The first release recorded only the peers' names. Agents among them do no harm, since they never answer.
	if from := r.state.Current; from != nil && from.Servers == nil && to != nil {
		for _, name := range from.Peers {
			urls = append(urls, inventory.JoinURL(name))
		}
	}
	return unique(urls)
}

// otherServers asks the cluster, which also knows servers that the inventory lacks. If it cannot, it returns joinURLs,
// although one of those may lead to this server itself.
func (r *run) otherServers(ctx context.Context, to *generation) []string {
	if r.Host.Greet != nil && r.Host.Running(ctx, rke2.Server) == nil {
		if urls, err := r.Host.OtherServers(ctx); err == nil {
			return urls
		}
	}
	return r.joinURLs(to)
}

func unique(items []string) (kept []string) {
	for _, item := range items {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (r *run) snapshot(ctx context.Context, w *work) (err error) {
	if !w.Snapshot {
		return nil
	}
	w.to.Snapshot, err = TakeSnapshot(ctx, r.Options, w.to.Install, r.running().RKE2, fmt.Sprint("bundler-before-", w.to.Number))
	return err
}

// TakeSnapshot saves etcd before a server leaves its minor version. The result is nil if there is no etcd to save.
func TakeSnapshot(ctx context.Context, o Options, install rke2.Install, running rke2.Version, name string) (*Snapshot, error) {
	o.Stepf("Saving a snapshot of etcd")
	saved, err := o.Host.Snapshot(ctx, install, name)
	switch {
	case errors.Is(err, host.ErrExternalDatastore):
		o.Warnf("%v; bundler cannot take this server back to %s", err, running.Series())
	case err != nil:
		return nil, fmt.Errorf("the node stays on RKE2 %s, since there is no way back without a snapshot: %w", running, err)
	case saved != "":
		return &Snapshot{Series: running.Series(), Path: saved}, nil
	}
	return nil, nil
}

// takeEtcdBack runs once the older RKE2 is in place.
func (r *run) takeEtcdBack(ctx context.Context, w *work) error {
	switch w.wayBack() {
	case Rejoin:
		r.Stepf("Setting etcd's data aside")
		return r.Host.Rejoin(ctx, w.to.Install, w.others)
	case RestoreEtcd:
		r.Stepf("Restoring etcd")
		err := r.Host.RestoreSnapshot(ctx, host.Restore{Install: w.to.Install, Snapshot: w.Restore, Others: w.others})
		if !errors.Is(err, host.ErrRestorePending) {
			return err
		}
		r.Warnf("%v", err)
	}
	return nil
}

func (p Plan) wayBack() WayBack {
	switch {
	case p.Rejoin:
		return Rejoin
	case p.Restore != "":
		return RestoreEtcd
	}
	return ""
}
