package generation

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/deployed"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const baselineFile = "/var/lib/bundler/addons-before.json"

// baseline records the add-ons' health just before a server's last switch.
type baseline struct {
	// Bundle is the one to which the switch led.
	Bundle store.Digest `json:"bundle"`
	// Unwell lists the add-ons that RKE2 had not installed properly, and Ailing the unavailable workloads.
	Unwell []string `json:"unwell"`
	Ailing []string `json:"ailing"`
	// First says that no other server had changed the cluster's add-ons yet.
	First bool `json:"first"`
}

// excuses reports whether the fault was there before the switch.
func (b *baseline) excuses(addon string, fault deployed.Fault) bool {
	return slices.Contains(b.Unwell, addon) || slices.Contains(b.Ailing, fault.Object)
}

func (b *baseline) note(addon string, faults []deployed.Fault) {
	for _, fault := range faults {
		if fault.Workload {
			b.Ailing = append(b.Ailing, fault.Object)
		} else {
			b.Unwell = append(b.Unwell, addon)
		}
	}
}

// AddonsHealth is the result of one check of a server's add-ons.
type AddonsHealth struct {
	Addons []AddonHealth `json:"addons"`
	// Revertible means that this node's last switch broke an add-on, and that a rollback needs no etcd restore.
	Revertible bool `json:"revertible"`
}

// AddonHealth names the object that keeps an add-on from being healthy, and the cause.
type AddonHealth struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	Object  string `json:"object,omitempty"`
	Cause   string `json:"cause,omitempty"`
	// Excused means that the add-on is unhealthy, but not because of the last switch.
	Excused bool `json:"excused,omitempty"`
	// Left says that it is no longer in the bundle.
	Left bool `json:"left,omitempty"`
}

func (a AddonHealth) String() string { return "add-on " + a.Name + ": " + a.Object + ": " + a.Cause }

// Err lists the add-ons that are unhealthy and not excused, or is nil if there are none.
func (h AddonsHealth) Err() error {
	var errs []error
	for _, a := range h.Addons {
		if !a.Healthy && !a.Excused {
			errs = append(errs, errors.New(a.String()))
		}
	}
	return errors.Join(errs...)
}

// Addons returns the manifests of a server's active generation that RKE2 is to apply. An agent has none.
func Addons(h *host.Host) ([]deployed.Addon, error) {
	r, err := inspect(h)
	if err != nil {
		return nil, err
	}
	return r.activeAddons()
}

func (r *run) activeAddons() (addons []deployed.Addon, err error) {
	g := r.state.Current
	if g == nil {
		return nil, nil
	}
	// RKE2 uninstalls and deletes the manifests that its disable setting lists.
	config, err := host.ReadConfig(r.Host)
	files := g.manifests()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !slices.Contains(config["disable"].Fields(), name) && !r.skippedByUser(files[name].Path) {
			addons = append(addons, r.readAddon(name, files[name]))
		}
	}
	return append(addons, r.secretsAddon(g)...), err
}

// BeforeSwitch prepares a disk's cluster for a reboot into the root with this bundle, as a host does before a switch.
func BeforeSwitch(ctx context.Context, bundle store.Digest, o Options) error {
	r := newRun(o)
	if err := r.load(); err != nil {
		return err
	}
	return r.beforeSwitch(ctx, &generation{content: content{Digest: bundle}})
}

// beforeSwitch records the baseline. It only warns if the cluster does not answer, since the switch may fix that.
func (r *run) beforeSwitch(ctx context.Context, to *generation) error {
	const tries, pause = 3, 2 * time.Second
	if err := r.disk.Remove(baselineFile); err != nil {
		return err
	}
	if !r.deploys() || r.Host.Running(ctx, rke2.Server) != nil {
		return nil //nolint:nilerr // with RKE2 down, no add-on is known to be well
	}
	before, err := r.takeBaseline(ctx, to)
	for try := 1; err != nil && try < tries && ctx.Err() == nil; try++ {
		time.Sleep(pause)
		before, err = r.takeBaseline(ctx, to)
	}
	if err != nil {
		r.Warnf("%v; a rollout or a trial will judge only the add-ons that this switch changes", err)
		return ctx.Err()
	}
	data, err := json.Marshal(before)
	if err != nil {
		return err
	}
	return r.disk.PutFile(baselineFile, 0o644, data)
}

func (r *run) takeBaseline(ctx context.Context, to *generation) (baseline, error) {
	before := baseline{Bundle: to.Digest, First: true}
	addons, err := r.activeAddons()
	if err != nil {
		return before, err
	}
	view, present, next := deployed.Look(r.Host), r.state.Current.manifests(), to.manifests()
	for _, a := range addons {
		state := view.Inspect(ctx, a)
		// On every server but the first, the cluster is already at the next revision.
		ahead := state.Mismatch.Cause != "" && state.Applied != "" && (len(a.Charts()) > 0 || state.Applied == next[a.Name].Digest.Hex())
		if ahead {
			state.Mismatch, before.First = deployed.Fault{}, false
		}
		before.note(a.Name, state.Problems())
	}
	for name := range r.state.Left {
		before.note(name, view.InspectLeft(ctx, name).Problems())
	}
	if err := view.Err(); err != nil {
		return before, err
	}
	for _, a := range addons {
		if err := view.Supersede(ctx, a, next[a.Name].Digest.Hex()); err != nil {
			return before, err
		}
		if next[a.Name].Digest == present[a.Name].Digest {
			continue
		}
		if err := view.ProtectRelease(ctx, a); err != nil {
			return before, err
		}
	}
	return before, nil
}

// readBaseline returns the record of the last switch, which led to the active bundle.
func (r *run) readBaseline() (*baseline, error) {
	data, err := r.disk.ReadFile(baselineFile)
	if rootdir.Absent(err) {
		return r.assumeBaseline(), nil
	}
	var before baseline
	if err == nil {
		err = json.Unmarshal(data, &before)
	}
	if err != nil || before.Bundle != r.state.Current.Digest {
		return r.assumeBaseline(), err
	}
	return &before, nil
}

// assumeBaseline stands in for a baseline that was not recorded. It excuses the add-ons that the switch did not change,
// or all of them if there is no previous generation to compare with.
func (r *run) assumeBaseline() *baseline {
	before := &baseline{Unwell: slices.Collect(maps.Keys(r.state.Left))}
	previous := r.state.Previous
	for name, f := range r.state.Current.manifests() {
		if was, _ := previous.find(f.Path); previous == nil || was.Digest == f.Digest {
			before.Unwell = append(before.Unwell, name)
		}
	}
	return before
}

// CheckAddons checks a server's add-ons once. With sinceSwitch, it excuses faults that the last switch did not cause.
// An agent has none, and neither has a server that runs only etcd.
func CheckAddons(ctx context.Context, h *host.Host, sinceSwitch bool) (AddonsHealth, error) {
	result := AddonsHealth{Addons: []AddonHealth{}}
	r, err := inspect(h)
	if err != nil || !r.deploys() {
		return result, err
	}
	addons, err := r.activeAddons()
	if err != nil {
		return result, err
	}
	before, err := r.readBaseline()
	if err != nil {
		return result, err
	}
	view := deployed.Look(h)
	add := func(state deployed.State, left bool) {
		faults := state.Problems()
		health := AddonHealth{Name: state.Name, Healthy: len(faults) == 0, Left: left}
		// Prefer to name a fault that the switch has caused.
		brought := slices.IndexFunc(faults, func(fault deployed.Fault) bool { return !before.excuses(state.Name, fault) })
		if !health.Healthy {
			fault := faults[max(brought, 0)]
			health.Object, health.Cause, health.Excused = fault.Object, fault.Cause, sinceSwitch && brought < 0
		}
		result.Addons = append(result.Addons, health)
		result.Revertible = result.Revertible || brought >= 0 && before.First && r.rollbackSparesEtcd()
	}
	for _, a := range addons {
		add(view.Inspect(ctx, a), false)
	}
	for _, name := range slices.Sorted(maps.Keys(r.state.Left)) {
		add(view.InspectLeft(ctx, name), true)
	}
	if err := view.Err(); err != nil {
		return AddonsHealth{Addons: []AddonHealth{}}, err
	}
	return result, nil
}

// rollbackSparesEtcd reports whether a rollback would leave etcd as it is. On a disk, only a renewal of the site file
// counts, since a root has its trial.
func (r *run) rollbackSparesEtcd() bool {
	previous := r.state.Previous
	return previous != nil && previous.RKE2.Series() == r.state.Current.RKE2.Series() && (!OnDisk(r.Host) || r.renews(previous))
}
