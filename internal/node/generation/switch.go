package generation

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// step is one part of carrying out a plan. docs/internals/switching.md explains their order.
type step func(context.Context, *work) error

func (r *run) executeOnHost(ctx context.Context, w *work) (Plan, error) {
	return r.execute(ctx, w,
		[]step{r.snapshot, r.prepareHost, r.begin, r.converge, r.switchImages, r.installPackages, r.takeEtcdBack, r.commit, r.start, r.finish},
		[]step{r.tidy, r.refresh})
}

// execute stages a generation whose content the node has. It then runs the switching steps, or the idle ones if it only
// stages or the node is already on that generation.
func (r *run) execute(ctx context.Context, w *work, switching, idle []step) (Plan, error) {
	if r.DryRun {
		return w.Plan, nil
	}
	if err := r.stage(w); err != nil {
		return Plan{}, err
	}
	steps := switching
	if r.StageOnly || w.to.is(r.state.Current) && r.state.Switch == nil && len(w.Changes) == 0 && !w.packages {
		steps = idle
	}
	for _, step := range steps {
		if err := ctx.Err(); err != nil {
			return Plan{}, err
		}
		if err := step(ctx, w); err != nil {
			return Plan{}, err
		}
	}
	w.To = *w.to.summary()
	return w.Plan, nil
}

// stage adds the image archives, and only then records a new generation as staged.
func (r *run) stage(w *work) error {
	early := func(files []file) []file {
		return slices.DeleteFunc(slices.Clone(files), func(f file) bool { return !r.stages(f) })
	}
	if err := r.claim(w, early(w.to.Files)); err != nil {
		return err
	}
	if err := r.save(); err != nil {
		return err
	}
	for _, f := range early(w.writes) {
		if err := r.place(f); err != nil {
			return err
		}
	}
	w.writes = slices.DeleteFunc(w.writes, r.stages)
	// A first token is written now, since an interrupted switch may be finished by a run that has no --token-file.
	if r.storedToken == nil {
		if err := r.writeToken(); err != nil {
			return err
		}
	}
	if err := r.storeSecrets(w.to); err != nil {
		return err
	}
	if w.to.Number > r.state.Last && !r.passesStaged(w.to) {
		r.Stepf("Staged generation %d", w.to.Number)
		r.state.Staged, r.state.Last = w.to, w.to.Number
	}
	return r.save()
}

// tidy removes what a replaced staged generation or a crash has left behind.
func (r *run) tidy(_ context.Context, w *work) error {
	if !r.StageOnly {
		if err := r.writeToken(); err != nil {
			return err
		}
	}
	if err := r.vacate(w.to); err != nil {
		return err
	}
	if err := r.save(); err != nil {
		return err
	}
	return r.prune()
}

// refresh brings containerd and the keeper up to date when there is no switch to make.
func (r *run) refresh(ctx context.Context, w *work) error {
	if r.StageOnly {
		return errors.Join(r.supplyStaged(ctx), r.keepStateReadable(ctx, w))
	}
	if err := r.switchImages(ctx, w); err != nil {
		return err
	}
	if err := r.prepareStart(ctx, w); err != nil {
		return err
	}
	return r.updateProgram(ctx, w)
}

// keepStateReadable installs bundler-node early if staging has given the state a version that the installed one may
// not read.
func (r *run) keepStateReadable(ctx context.Context, w *work) error {
	if active := r.state.Current; active == nil || active.renewable() || !w.to.renewable() {
		return nil
	}
	return r.updateProgram(ctx, w)
}

func (r *run) updateProgram(ctx context.Context, w *work) error {
	if changed, err := r.installProgram(w.to); err != nil || !changed || r.NoStart {
		return err
	}
	return r.Host.RestartKeeper(ctx)
}

// prepareHost installs bundler-node and records the add-ons' health before a switch.
func (r *run) prepareHost(ctx context.Context, w *work) error {
	if r.state.Current == nil {
		if err := r.Host.ForgetEtcd(); err != nil {
			return err
		}
	}
	// The boot that finishes an interrupted switch runs this copy.
	if _, err := r.installProgram(w.to); err != nil || !r.Host.Live() || w.Resumed || w.to.is(r.state.Current) {
		return err
	}
	return r.beforeSwitch(ctx, w.to)
}

// installProgram copies bundler-node to a live node. Under --root it does so only for a bootstrap node, which must look
// for other servers before it first starts.
func (r *run) installProgram(to *generation) (changed bool, err error) {
	asks := to.Bootstrap && len(to.Servers) > 0 && string(to.Arch) == runtime.GOARCH && runtime.GOOS == "linux"
	if !r.Host.Live() && !asks {
		return false, nil
	}
	return r.Host.InstallProgram()
}

// prepareStart runs Admit's check, since the unit of an older bundle does not run it before RKE2 starts.
func (r *run) prepareStart(ctx context.Context, w *work) error {
	if w.to.Role != rke2.Server || !r.Host.Live() && r.Start == "" {
		return nil
	}
	return r.admit(ctx, 1)
}

// begin records the switch in the state. Until it returns, the old generation is intact.
func (r *run) begin(_ context.Context, w *work) error {
	r.Stepf("Switching to generation %d", w.to.Number)
	if err := r.saveEdits(w); err != nil {
		return err
	}
	if err := r.claim(w, w.to.Files); err != nil {
		return err
	}
	if err := r.claimSecrets(w); err != nil {
		return err
	}
	r.state.Switch = &intent{
		To: w.to, Rollback: w.rollback, Packages: w.packages,
		Restore: w.Restore, WayBack: w.wayBack(), Others: w.others, Restart: w.Restart,
	}
	if w.to.is(r.state.Staged) {
		r.state.Staged = nil
	}
	r.state.Last = max(r.state.Last, w.to.Number)
	r.switching = true
	return r.save()
}

func (r *run) converge(ctx context.Context, w *work) error {
	if w.wayBack() != "" {
		r.Stepf("Stopping RKE2")
		if err := r.Host.Stop(ctx); err != nil {
			return err
		}
	}
	if err := r.writeToken(); err != nil {
		return err
	}
	if err := r.retireLabels(w.to); err != nil {
		return err
	}
	var link *file
	for _, f := range w.writes {
		if isPluginLink(w.to, f.Path) {
			link = &f
			continue
		}
		if err := r.clearWay(f); err != nil {
			return err
		}
		if err := r.guard(f); err != nil {
			return err
		}
		if err := r.place(f); err != nil {
			return err
		}
	}
	if err := r.deliver(w); err != nil {
		return err
	}
	if err := r.switchPlugins(w.to.CNI, link); err != nil {
		return err
	}
	for _, f := range w.to.Files {
		owned := r.state.Owned[f.Path]
		owned.Type = f.Type
		r.state.Owned[f.Path] = owned
	}
	if err := r.vacate(w.to); err != nil {
		return err
	}
	if err := r.clearLeftovers(w); err != nil {
		return err
	}
	r.state.Left = w.left
	return nil
}

func (r *run) commit(context.Context, *work) error {
	r.state.commit(r.Now)
	if err := r.save(); err != nil {
		return err
	}
	return r.prune()
}

func (r *run) start(ctx context.Context, w *work) error {
	if len(w.Retagged) > 0 && !r.Host.ContainerdStarted().IsZero() {
		w.Stale = r.stale(ctx, w.to)
	}
	if err := r.prepareStart(ctx, w); err != nil || r.NoStart {
		return err
	}
	if err := r.Host.Start(ctx, w.to.Role, w.Restart); err != nil {
		return err
	}
	return r.Host.RestartKeeper(ctx)
}

// finish clears the intent last of all, so that a repeated rollback resumes and does not go back twice.
func (r *run) finish(context.Context, *work) error {
	finished := r.state.Switch
	r.state.Switch = nil
	err := r.save()
	if err != nil {
		r.state.Switch = finished
	}
	return err
}
