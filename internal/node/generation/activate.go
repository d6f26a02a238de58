package generation

import (
	"cmp"
	"context"
	"errors"

	"github.com/bundler/bundler/internal/base/failure"
)

// Activate switches to the staged generation, or finishes an interrupted switch.
func Activate(ctx context.Context, o Options) (Plan, error) {
	o.StageOnly = false
	return withHost(ctx, o, func(r *run) (Plan, error) { return r.activate(ctx) })
}

func (r *run) activate(ctx context.Context) (Plan, error) {
	s := r.state
	switch {
	case s.Switch != nil:
		if s.Staged != nil {
			r.Warnf("this finishes the switch to generation %d; generation %d stays staged, so activate again for that one", s.Switch.To.Number, s.Staged.Number)
		}
		return r.switchTo(ctx, cmp.Or(s.unfinished(), s.Current), s.Switch.Rollback)
	case s.Staged != nil && s.Staged.renewable() && r.stagedSiteSuperseded():
		return r.activateWithOwnSite(ctx)
	case s.Staged != nil:
		return r.switchTo(ctx, s.Staged, false)
	}
	return Plan{}, failure.Input.Errorf("nothing is staged on this node, and no switch is unfinished; stage a bundle with apply first")
}

// FinishInterrupted is Activate for a unit that runs before RKE2 starts. It returns nil if no switch was interrupted,
// or if the run that began the switch still holds the lock.
func FinishInterrupted(ctx context.Context, o Options) (*Plan, error) {
	if r, err := inspect(o.Host); err != nil || r.state.Switch == nil || OnDisk(o.Host) {
		return nil, err
	}
	o.NoStart = true
	plan, err := Activate(ctx, o)
	if errors.Is(err, errBusy) {
		return nil, nil
	}
	return &plan, err
}

// Rollback switches to the previous generation. After an interrupted switch, that is the one which it was leaving.
func Rollback(ctx context.Context, o Options) (Plan, error) {
	o.StageOnly = false
	return withHost(ctx, o, func(r *run) (Plan, error) { return r.rollback(ctx) })
}

func (r *run) rollback(ctx context.Context) (Plan, error) {
	s := r.state
	switch {
	case s.Current == nil && s.Switch != nil:
		return Plan{}, failure.Input.Errorf("this node's first install was interrupted, so there is nothing older; apply the bundle again to finish it")
	case s.Current == nil:
		return Plan{}, failure.Input.Errorf("no bundle is active on this node, so there is nothing to roll back")
	case s.Switch != nil && s.Switch.Rollback:
		return r.switchTo(ctx, s.Switch.To, true)
	case s.Switch != nil && !s.Switch.To.is(s.Current):
		return r.switchTo(ctx, s.Current, true)
	case s.Previous == nil:
		return Plan{}, failure.Input.Errorf("this node keeps nothing older than generation %d (%s, RKE2 %s); to go further back, apply the older bundle with --allow-older", s.Current.Number, s.Current.Name, s.Current.RKE2)
	}
	return r.switchTo(ctx, s.Previous, true)
}

// switchTo goes to a generation whose content is in the pool.
func (r *run) switchTo(ctx context.Context, to *generation, rollback bool) (Plan, error) {
	if r.Token != nil && !to.sets(tokenFileKey) {
		return Plan{}, failure.Input.Errorf("generation %d was made with no token, so its config.yaml names none; apply the bundle again with --token-file", to.Number)
	}
	w, err := r.prepare(ctx, to, rollback)
	if err != nil {
		return Plan{}, err
	}
	if err := cmp.Or(r.checkHost(w, false), w.checkWritable(w.unpooled)); err != nil {
		return Plan{}, err
	}
	if err := r.review(ctx, w); err != nil {
		return Plan{}, err
	}
	if err := r.tryPackages(ctx, w); err != nil {
		return Plan{}, err
	}
	return r.executeOnHost(ctx, w)
}
