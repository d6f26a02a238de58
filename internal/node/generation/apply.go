package generation

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Apply verifies a bundle, stages it and switches to it. Nothing that RKE2
// reads changes until every byte of the bundle has been verified.
func Apply(ctx context.Context, b *bundle.Bundle, o Options) (Plan, error) {
	if _, err := oci.VerifySignature(ctx, b.Source, b.Root, o.Keys); err != nil {
		return Plan{}, err
	}
	platform, err := b.Platform(ctx, o.Arch)
	if err != nil {
		return Plan{}, err
	}
	if err := o.verifySite(); err != nil {
		return Plan{}, err
	}
	return withHost(ctx, o, func(r *run) (Plan, error) {
		return r.apply(ctx, source{digest: b.Root.Digest, bundle: b, platform: platform})
	})
}

// target returns the generation that the source makes of this node, and notes in the source what is generated for it.
func (r *run) target(ctx context.Context, from *source) (*generation, error) {
	s, err := r.chooseSite(from.digest, from.platform.Config)
	if err != nil {
		return nil, err
	}
	c, err := tailor.Config(from.platform.Config, s)
	if err != nil {
		return nil, err
	}
	if r.Node == "" && r.Role == "" {
		r.Node, r.Role = r.state.Node, r.state.Role
	}
	id, err := c.Cluster.Identify(r.Node, r.Role, c.RKE2.Role, r.Host.Facts())
	if err == nil {
		err = r.checkIdentified(id)
	}
	if err != nil && s != nil {
		err = fmt.Errorf("site %s: %w", s.Name, err)
	}
	if err != nil {
		return nil, err
	}
	if err := r.findCluster(ctx, id, c.RKE2.Config[rke2.Server]); err != nil {
		return nil, err
	}
	to, generated, err := r.deriveTailored(from.digest, c, s, id, r.originals(ctx, *from))
	if err != nil {
		return nil, err
	}
	from.generated = generated
	to.SiteInherited = s != nil && to.siteSummary() == r.state.Current.siteSummary()
	if err := to.keepConfig(from.platform.Config, generated); err != nil {
		return nil, err
	}
	if staged := r.state.Staged; from.bundle == nil && staged != nil && staged.Digest == from.digest && !r.renews(to) {
		to.Accepted = staged.Accepted
	}
	return r.recognise(to), nil
}

func (r *run) apply(ctx context.Context, from source) (Plan, error) {
	to, err := r.target(ctx, &from)
	if err != nil {
		return Plan{}, err
	}
	if running := r.running(); running != nil && !r.ageSettled(to) {
		if err := r.state.History.CheckAge("bundle", running.release(), to.release()); err != nil {
			return Plan{}, err
		}
	}
	if err := r.checkSiteAge(to); err != nil {
		return Plan{}, err
	}
	w, err := r.prepare(ctx, to, false)
	if err != nil {
		return Plan{}, err
	}
	if err := r.gather(ctx, &from, w); err != nil {
		return Plan{}, err
	}
	if err := r.fillPool(ctx, from, w); err != nil {
		return Plan{}, explainDamage(err)
	}
	if !r.ageSettled(to) {
		err = checkCharts(r.chartsOf(r.state.Current), r.chartsOf(to))
	}
	if err == nil {
		err = r.review(ctx, w)
	}
	if err == nil {
		err = r.tryPackages(ctx, w)
	}
	if err != nil {
		if !r.DryRun {
			err = errors.Join(err, r.undoFill())
		}
		return Plan{}, err
	}
	r.state.Node, r.state.Role = r.Node, r.Role
	return r.executeOnHost(ctx, w)
}

// recognise returns the node's existing generation with the same content, or else gives to the next number.
func (r *run) recognise(to *generation) *generation {
	assembled := map[store.Digest]store.Digest{}
	for _, g := range r.state.generations() {
		for _, f := range g.Files {
			assembled[f.Recipe] = f.Digest
		}
	}
	for i, f := range to.Files {
		if f.Recipe != "" {
			to.Files[i].Digest = assembled[f.Recipe]
		}
	}
	for _, g := range []*generation{r.state.unfinished(), r.state.Current, r.state.Staged} {
		if g != nil && sameJSON(g.content, to.content) {
			if g.Addons == nil || g.Unattributed {
				g.Addons, g.Unattributed = to.Addons, false
			}
			g.Servers, g.Originals, g.SiteFile = to.Servers, to.Originals, to.SiteFile
			return g
		}
	}
	to.Number, to.Made = r.state.Last+1, r.Now.UTC()
	return to
}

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
	if err := w.checkWritable(w.unpooled); err != nil {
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
