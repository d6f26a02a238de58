// Package keeper is the service that runs beside RKE2 on every node. Each time containerd starts, it corrects the image
// tags and pins. On a server it also repairs the add-ons, and records that etcd has data.
package keeper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/node/deployed"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	// While nothing changes, the pause between checks grows from shortPause to longPause.
	shortPause, longPause = 3 * time.Second, 30 * time.Second
	// checkTimeout ends a check that hangs. It leaves time to import RKE2's own archives.
	checkTimeout = 30 * time.Minute
)

type keeper struct {
	host     *host.Host
	logf     func(string, ...any)
	repairer deployed.Repairer
	// seen is a fingerprint of the generation, containerd's start time and the Helm Jobs at the last check. imagesFor
	// and addonsFor are its values when the images and the add-ons were last found to be in order.
	seen, imagesFor, addonsFor string
}

// Run looks after the node until ctx ends.
func Run(ctx context.Context, h *host.Host, logf func(string, ...any)) {
	k := &keeper{host: h, logf: logf, repairer: deployed.Repairer{Logf: logf}}
	for pause, said := shortPause, ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		before, began := k.seen, time.Now()
		once, cancel := context.WithTimeout(ctx, checkTimeout)
		err := k.check(once)
		cancel()
		if err == nil {
			said = ""
		} else if err.Error() != said && ctx.Err() == nil {
			said = err.Error()
			logf("%s", said)
		}
		pause = min(pause+pause/4, longPause)
		if k.seen != before || k.seen == "" {
			// On a slow machine with many charts, a failure that lasts must not keep a core busy.
			pause = min(max(shortPause, 2*time.Since(began)), longPause)
		}
	}
}

func (k *keeper) check(ctx context.Context) error {
	active, err := generation.Active(k.host)
	if err != nil || active == nil || k.host.Running(ctx, active.Role) != nil {
		k.seen = ""
		return err
	}
	k.seen = fmt.Sprint(active.Generation, k.host.ContainerdStarted().UnixNano())
	err = k.keepImages(ctx)
	if active.Role == rke2.Server {
		err = cmp.Or(k.host.RememberEtcd(), err)
	}
	// A server that runs only etcd may be a version ahead of the add-ons, which the other servers look after.
	if active.Role == rke2.Server && k.host.RunsAPIServer() {
		err = cmp.Or(k.keepAddons(ctx), k.keepLabels(ctx), err)
	}
	return err
}

// keepImages acts once for each start of containerd. Until the next, a tag that is moved by hand shows as drift.
func (k *keeper) keepImages(ctx context.Context) error {
	if k.imagesFor == k.seen {
		return nil
	}
	changed, done, err := generation.KeepImages(ctx, k.host)
	if done {
		k.imagesFor = k.seen
	}
	if done && len(changed) > 0 {
		k.logf("imported or pinned %s", strings.Join(changed, ", "))
	}
	return err
}

// keepLabels asks the cluster nothing unless a switch has left a Pod Security label to take back.
func (k *keeper) keepLabels(ctx context.Context) error {
	namespaces, err := generation.RemoveLabels(ctx, k.host)
	if len(namespaces) > 0 {
		k.logf("took back the Pod Security level of %s, which no add-on's podSecurity sets any more", strings.Join(namespaces, ", "))
	}
	return err
}

// keepAddons reads Helm's records only while an add-on is unhealthy, or after the Helm controller has acted.
func (k *keeper) keepAddons(ctx context.Context) error {
	protected, err := generation.LiftGuards(ctx, k.host)
	if len(protected) > 0 {
		k.logf("keeping %s, which RKE2 would have deleted", strings.Join(protected, ", "))
	}
	if err != nil {
		return err
	}
	view := deployed.Look(k.host)
	k.seen += " " + view.Activity(ctx)
	if k.addonsFor == k.seen || view.Err() != nil {
		return view.Err()
	}
	addons, err := generation.Addons(k.host)
	if err != nil {
		return err
	}
	if err := k.repairer.Repair(ctx, view, addons, time.Now()); err != nil {
		return err
	}
	unhealthy := slices.ContainsFunc(addons, func(a deployed.Addon) bool { return len(view.Inspect(ctx, a).Problems()) > 0 })
	if !unhealthy && view.Err() == nil {
		k.addonsFor = k.seen
	}
	return view.Err()
}
