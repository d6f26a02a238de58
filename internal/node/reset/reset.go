// Package reset returns a node that runs from a disk to how it was flashed. It only writes the order, and reboots: /init
// empties the data partition, and first boot restores the little that is kept.
package reset

import (
	"context"
	"time"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/login"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/node/volume"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Options are those of Run.
type Options struct {
	Host   *host.Host
	DryRun bool
	// Confirm is called once every check has passed, unless this is a dry run. If it fails, nothing changes.
	Confirm      func(Plan) error
	Stepf, Warnf func(string, ...any)
}

// Plan says what a node has after its reset.
type Plan struct {
	// Node is its present name. KeepsName says that this stays, since the running root would refuse the flashed one.
	Node      string    `json:"node"`
	KeepsName bool      `json:"keepsName,omitempty"`
	Root      slot.Root `json:"root"`
	// Site is the site file that it boots with, if it has one.
	Site *site.Summary `json:"site,omitempty"`
	// Password says that it keeps its console password.
	Password bool `json:"password"`
	// Volumes are kept with their data, except those that say otherwise.
	Volumes []volume.Status `json:"volumes,omitempty"`
	// Held says that it starts no cluster until it is told to.
	Held bool `json:"held"`
	// Reboot is false in a dry run.
	Reboot bool `json:"reboot"`
}

// Run orders the reset, and reboots. The order is one file, so a power cut leaves either a whole reset or none.
func Run(ctx context.Context, o Options) (plan Plan, err error) {
	if !generation.OnDisk(o.Host) {
		return plan, failure.Input.Errorf("this machine does not run from a disk that bundler built, and only such a node can be reset; " +
			"on a host, run rke2-uninstall.sh and remove /var/lib/bundler")
	}
	err = slot.Reset(ctx, slot.Options{Host: o.Host, DryRun: o.DryRun, Stepf: o.Stepf, Warnf: o.Warnf}, func(running slot.Root) (bool, error) {
		plan = Plan{Node: o.Host.Hostname(), Root: running}
		kept, err := plan.decide(ctx, o.Host)
		if err != nil || o.DryRun {
			return false, err
		}
		if err := o.Confirm(plan); err != nil {
			return false, err
		}
		order := nodestate.File{Path: bootspec.DataDir + "/" + bootspec.ResetOrder}
		return true, nodestate.NeedsOwner(order.Write(o.Host.Chroot(), kept))
	})
	if err != nil || o.DryRun {
		return plan, err
	}
	plan.Reboot = true
	if err := o.Host.Reboot(context.WithoutCancel(ctx)); err != nil {
		return plan, failure.Unfinished{Cause: err, Remedy: "the next boot resets this node; reboot it"}
	}
	return plan, nil
}

// decide fills in the plan, and returns what the node keeps.
func (p *Plan) decide(ctx context.Context, h *host.Host) (kept bootspec.Reset, err error) {
	disk := h.Chroot()
	kept = bootspec.Reset{Version: bootspec.Version, Password: string(login.Current(disk)), Cluster: leavesCluster(ctx, h)}
	if kept.Password == "" && disk.Has(bootspec.NeedsPasswordFile) {
		return kept, failure.Input.Errorf("nobody could log in to this node after a reset, since its root has no SSH key that works before first boot has succeeded; " +
			"set a console password with `bundler-node first-boot --password-file FILE`")
	}
	p.Password, p.Held = kept.Password != "", kept.Cluster
	p.Volumes, _ = volume.List(ctx, h) // without a record, the node asks about each volume afterwards
	kept.Volumes = volume.Kept(ctx, h)
	file, err := firstboot.KeepIdentity(ctx, h, &kept)
	p.Site, p.KeepsName = file.Summary(), kept.Node != ""
	return kept, err
}

// leavesCluster reports whether other servers may carry this server's cluster on. In doubt, it says that they may.
func leavesCluster(ctx context.Context, h *host.Host) bool {
	active, err := generation.Active(h)
	switch {
	case firstboot.LeftCluster(h.Chroot()):
		return true
	case err == nil && (active == nil || active.Role != rke2.Server):
		return false
	case !h.HasEtcdData():
		return h.CheckEtcd() != nil || h.SentToJoin() || h.JoinAddress() != ""
	}
	if etcd, err := h.EtcdAtRest(); err == nil && len(etcd.Members) > 0 {
		return len(etcd.Members) > 1
	}
	// A running etcd locks its database.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	others, err := h.OtherServers(ctx)
	return err != nil || len(others) > 0
}
