package deployed

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// The descriptions of the records that this package adds. `helm history` shows them.
const (
	describeFirst   = "bundler: what a failed first install made, from which to upgrade"
	describeRetry   = "bundler: the last good revision, from which to try again"
	describeCleanUp = "bundler: what a failed upgrade changed, so that Helm undoes it"
	describeValues  = "bundler: the last revision without its values, which Helm would reuse"
)

func (r *record) addedByKeeper() bool {
	return slices.Contains([]string{describeFirst, describeRetry, describeCleanUp, describeValues}, r.Info.Description)
}

// remedy is a change to Helm's records of a release, after which the controller runs Helm again. It never creates or
// deletes the release's objects. Only Helm does that, in an install or an upgrade.
type remedy struct {
	reason string
	// forget deletes all records, so that Helm installs, and adopts the objects that are there.
	forget bool
	// base becomes the last record, and so the one from which Helm upgrades.
	base *record
}

// remedy returns the repair that the release needs and that the Helm controller will not make, or nil.
func (r *release) remedy(ctx context.Context) *remedy {
	last := r.last()
	switch {
	case r.unreadable != nil, r.job == nil, r.chart.Metadata.DeletionTimestamp != nil:
		return nil
	case last != nil && last.addedByKeeper() && r.job.complete():
		return &remedy{reason: "Helm has yet to run on its repaired records"}
	case last != nil && last.failed() && r.policy != rke2.Reinstall:
		return r.afterFailure(ctx, last)
	case r.job.gaveUp() && r.retries():
		return &remedy{reason: "its Job has run out of retries"}
	case last != nil && last.Info.Status == statusDeployed && r.job.complete() && r.wanted.sameChart(last):
		return r.afterSuccess(last)
	}
	return nil
}

// afterFailure imitates the failure policy "retry", for a controller that only has "abort".
func (r *release) afterFailure(ctx context.Context, last *record) *remedy {
	good := r.lastDeployed()
	busy := slices.ContainsFunc(r.view.podsOfJob(ctx, r.job), pod.running)
	switch {
	case r.wanted.matchesRecord(last) && !r.retries() && (good == nil || good.addedByKeeper() || !r.wanted.matchesRecord(good)):
		// The user has asked to keep a failure for inspection until the chart or its values change. If the last good
		// revision matches too, this may be a rollback, which must go ahead.
		return nil
	case last.pending() && (busy || r.job.complete()):
		// Helm is still running, in the Job or started by hand.
		return nil
	case r.policy == rke2.Retry && !r.job.gaveUp() && (busy || good != nil && !last.pending()):
		return nil
	case good == nil && neverSucceeded(r.history) && r.failures() == nil && r.mayInstallAgain():
		return &remedy{reason: "its first install failed", forget: true}
	case neverSucceeded(r.history):
		// An install would not remove what other failed revisions created, so upgrade first. An install may follow.
		base := r.cleanUpBase(cmp.Or(good, last), r.failures())
		base.Info.Description = describeFirst
		return &remedy{reason: "its first install failed", base: base}
	case good == nil:
		// Helm itself upgrades from the last record if none is deployed.
		good = last
	}
	if r.wanted.matchesRecord(good) && !r.wanted.matchesRecord(last) {
		return &remedy{reason: "it must be rolled back after a failed upgrade", base: r.cleanUpBase(good, r.failures())}
	}
	return &remedy{reason: "its upgrade failed", base: r.baseFrom(good, describeRetry)}
}

// afterSuccess finds work that an upgrade left undone, although Helm reports success.
func (r *release) afterSuccess(last *record) *remedy {
	earlier := r.history[:len(r.history)-1]
	switch {
	case len(earlier) == 0:
		return nil
	case !r.wanted.sameValues(last):
		// If an upgrade is given no values, Helm reuses those of the previous revision.
		inherited := slices.ContainsFunc(earlier, revision{values: last.Config}.sameValues)
		if len(r.wanted.values) == 0 && inherited {
			return &remedy{reason: "it still has values that the bundle has dropped", base: r.baseFrom(last, describeValues)}
		}
		return nil
	case slices.ContainsFunc(last.Hooks, hook.onlyAtInstall) && r.installedByUpgrade() && r.mayInstallAgain():
		return &remedy{reason: "its first install was finished by an upgrade, which skips the hooks of an install", forget: true}
	}
	if base := r.cleanUpBase(last, r.failures()); base.Manifest != last.Manifest {
		return &remedy{reason: "what a failed upgrade changed has yet to be undone", base: base}
	}
	return nil
}

// mayInstallAgain is false if the release's pods may have used a password or a volume that an install hook created.
// Another install would lose it, because Helm deletes a hook's object before it creates it again.
func (r *release) mayInstallAgain() bool {
	return !slices.ContainsFunc(r.history, func(each *record) bool {
		return !strings.Contains(each.Info.Description, "failed pre-install") &&
			slices.ContainsFunc(each.Hooks, func(h hook) bool { return h.onlyAtInstall() && slices.Contains(holdsData, h.Kind) })
	})
}

// baseFrom returns a copy of a record, marked as deployed and numbered as the next revision.
func (r *release) baseFrom(from *record, description string) *record {
	base := *from
	base.secret, base.Version = meta{}, r.last().Version+1
	base.Info.Status, base.Info.Description = statusDeployed, description
	if r.wanted.values != nil && len(r.wanted.values) == 0 {
		base.Config = nil
	}
	return &base
}

// holdsData lists the built-in kinds that may hold a user's data.
var holdsData = []string{"Namespace", "PersistentVolume", "PersistentVolumeClaim", "Secret"}

// removable reports whether a clean-up may delete the object. A failed upgrade may have run for long enough to fill a
// volume, and a custom resource may stand for a whole database.
func removable(o kube.Object) bool {
	groups := []string{"", "apps", "batch", "autoscaling", "policy", "networking.k8s.io", "rbac.authorization.k8s.io", "admissionregistration.k8s.io", "apiregistration.k8s.io"}
	return slices.Contains(groups, o.Group()) && !slices.Contains(holdsData, o.Kind())
}

// cleanUpBase returns a copy of good whose manifest also has what the failures may have applied. Helm compares with the
// last deployed record, so it would otherwise never remove an object or a field that only a failed revision had.
func (r *release) cleanUpBase(good *record, failures []*record) *record {
	base := r.baseFrom(good, describeCleanUp)
	if len(failures) == 0 {
		return base
	}
	objects, places := good.objects(), map[string]int{}
	for i, o := range objects {
		places[identity(o, r.chart.namespace())] = i
	}
	before, _ := kube.Encode(objects)
	for _, failure := range slices.Backward(failures) {
		for _, o := range failure.objects() {
			id := identity(o, r.chart.namespace())
			i, known := places[id]
			switch {
			case known && good.ApplyMethod != "ssa":
				// With server-side apply this is not needed, since the API server drops the fields that Helm omits.
				objects[i] = o
			case !known && removable(o):
				places[id], objects = len(objects), append(objects, o)
			}
		}
	}
	if after, err := kube.Encode(objects); err == nil && !slices.Equal(before, after) {
		base.Manifest = string(after)
	}
	return base
}
