package generation

import (
	"context"
	"runtime"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// execute carries out a plan whose content is all in the pool. docs/hosts.md says why the steps are in this order.
func (r *run) execute(ctx context.Context, w *work) (Plan, error) {
	if r.DryRun {
		return w.Plan, nil
	}
	if err := r.stage(w); err != nil {
		return Plan{}, err
	}
	if r.StageOnly || w.to.is(r.state.Current) && r.state.Switch == nil && len(w.Changes) == 0 && !w.packages {
		err := r.rest(ctx, w)
		return w.Plan, err
	}
	for _, step := range []func(context.Context, *work) error{r.snapshot, r.prepareHost, r.begin, r.converge, r.finish} {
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
	// A switch can be finished with no token at hand, so a first token cannot wait for it.
	if r.storedToken == nil {
		if err := r.writeToken(); err != nil {
			return err
		}
	}
	if w.to.Number > r.state.Last {
		r.Stepf("Staged generation %d", w.to.Number)
		r.state.Staged, r.state.Last = w.to, w.to.Number
	}
	return r.save()
}

// rest ends a run that has no switch to make. It finds files to change only after a restaging or a crash.
func (r *run) rest(ctx context.Context, w *work) error {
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
	if err := r.prune(); err != nil || r.carried != nil {
		return err
	}
	if r.StageOnly {
		return r.supplyStaged(ctx)
	}
	if err := r.switchImages(ctx, w); err != nil {
		return err
	}
	if err := r.prepareStart(ctx, w); err != nil {
		return err
	}
	if changed, err := r.installProgram(w.to); err != nil || !changed || r.NoStart {
		return err
	}
	return r.Host.RestartKeeper(ctx)
}

// prepareHost does what must come before a switch on a live host. A disk has done its part before the reboot.
func (r *run) prepareHost(ctx context.Context, w *work) error {
	if r.carried != nil {
		return nil
	}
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

// installProgram serves a live node, and a bootstrap node under another root, which must ask the other servers before it first starts.
func (r *run) installProgram(to *generation) (changed bool, err error) {
	asks := to.Bootstrap && len(to.Servers) > 0 && string(to.Arch) == runtime.GOARCH && runtime.GOOS == "linux"
	if !r.Host.Live() && !asks {
		return false, nil
	}
	return r.Host.InstallProgram()
}

// prepareStart does what RKE2's unit does before each start, since that of an older bundle does not.
func (r *run) prepareStart(ctx context.Context, w *work) error {
	if w.to.Role != rke2.Server || r.carried != nil || !r.Host.Live() && r.Start == "" {
		return nil
	}
	return r.admit(ctx, 1)
}

// begin records the intent. Until it is done, the node has its old generation whole.
func (r *run) begin(_ context.Context, w *work) error {
	r.Stepf("Switching to generation %d", w.to.Number)
	if err := r.saveEdits(w); err != nil {
		return err
	}
	if err := r.claim(w, w.to.Files); err != nil {
		return err
	}
	r.state.Switch = &intent{
		To: w.to, Rollback: w.rollback, Packages: w.packages, Remove: w.RemovePackages,
		Restore: w.Restore, WayBack: w.wayBack(), Others: w.others, Restart: w.Restart,
	}
	if w.to.is(r.state.Staged) {
		r.state.Staged = nil
	}
	r.switching = true
	return r.save()
}

func (r *run) converge(ctx context.Context, w *work) error {
	if w.wayBack() != "" {
		if err := r.onHost("Stopping RKE2", func() error { return r.Host.Stop(ctx) }); err != nil {
			return err
		}
	}
	if err := r.writeToken(); err != nil {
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
	if err := r.leaveNothingBehind(w); err != nil {
		return err
	}
	r.state.Left = w.left
	if r.carried == nil {
		if err := r.switchImages(ctx, w); err != nil {
			return err
		}
	}
	if w.packages {
		packages := host.Packages{OS: w.to.RPM.OS, RepoDir: bundle.RepoDir, Keys: bundle.RepoKeys, Install: w.Packages, Remove: w.RemovePackages}
		if err := r.onHost("Installing packages", func() error { return r.Host.InstallPackages(ctx, packages) }); err != nil {
			return err
		}
	}
	if err := r.takeEtcdBack(ctx, w); err != nil {
		return err
	}
	r.state.commit(r.Now)
	return r.save()
}

// finish keeps the intent on record until the very end, so that a rerun of a rollback knows that it is one.
func (r *run) finish(ctx context.Context, w *work) error {
	if err := r.prune(); err != nil {
		return err
	}
	if len(w.Retagged) > 0 && !r.Host.ContainerdStarted().IsZero() {
		w.Stale = r.stale(ctx, w.to)
	}
	if err := r.prepareStart(ctx, w); err != nil {
		return err
	}
	if !r.NoStart {
		err := r.disk.Step("start", "RKE2")
		if err == nil {
			err = r.Host.Start(ctx, w.to.Role, w.Restart)
		}
		if err == nil {
			err = r.Host.RestartKeeper(ctx)
		}
		if err != nil {
			return err
		}
	}
	finished := r.state.Switch
	r.state.Switch = nil
	err := r.save()
	if err != nil {
		r.state.Switch = finished
	}
	return err
}

func (r *run) onHost(what string, do func() error) error {
	r.Stepf("%s", what)
	if err := r.disk.Step("host:", what); err != nil {
		return err
	}
	return do()
}
