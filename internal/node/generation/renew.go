package generation

import (
	"context"
	"encoding/json"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
)

// Renew is Apply with the active generation's bundle, which it takes from the pool. It is for a new site file, which
// makes a new generation, or for new secrets. Only a site file needs keys.
func Renew(ctx context.Context, o Options) (Plan, error) {
	if err := o.verifySite(); err != nil {
		return Plan{}, err
	}
	return withHost(ctx, o, func(r *run) (Plan, error) { return r.renew(ctx) })
}

func (o Options) verifySite() error {
	if o.Site == nil {
		return nil
	}
	_, err := o.Site.Verify(o.Keys)
	return err
}

func (r *run) renew(ctx context.Context) (Plan, error) {
	active, begun, staged := r.state.Current, r.state.unfinished(), r.state.Staged
	switch {
	case active == nil:
		return Plan{}, failure.Input.Errorf("no bundle is active on this node, so there is nothing to renew; give apply the BUNDLE too")
	case begun != nil && (begun.Digest != active.Digest || r.state.Switch.Rollback):
		return Plan{}, failure.Input.Errorf("the switch to generation %d is unfinished; finish it with activate, and run this again", begun.Number)
	case r.Site != nil && active.Site == nil:
		return Plan{}, failure.Input.Errorf("the active bundle of %s was built without sites, so it cannot take the site %s; give apply a BUNDLE whose profile lists the site", active.Name, r.Site.Name)
	case !active.renewable():
		return Plan{}, failure.Input.Errorf("the active bundle of %s declares no secrets; give apply a BUNDLE whose profile does", active.Name)
	case r.StageOnly && r.Site != nil && r.Site.Digest != active.Site.Digest && staged != nil && staged.Digest != active.Digest:
		return Plan{}, failure.Input.Errorf("generation %d, with another bundle, is staged, and a node stages one generation at a time; "+
			"stage that bundle again with --site, leave out --stage or, to drop that generation, give the active BUNDLE too", staged.Number)
	}
	from, err := r.pooledSource(active)
	if err != nil {
		return Plan{}, err
	}
	return r.apply(ctx, from)
}

// pooledSource returns a generation's bundle as the pool holds it.
func (r *run) pooledSource(g *generation) (source, error) {
	from := source{digest: g.Digest, platform: &bundle.Platform{}}
	f, _ := g.keptConfig()
	data, intact := r.readPooled(f)
	if !intact {
		return from, errNotPooled(f, g.Name, g.Digest)
	}
	return from, json.Unmarshal(data, &from.platform.Config)
}

// activateWithOwnSite makes the staged upgrade again, with the site file that the node has got since it was staged.
func (r *run) activateWithOwnSite(ctx context.Context) (Plan, error) {
	from, err := r.pooledSource(r.state.Staged)
	if err != nil {
		return Plan{}, err
	}
	r.Stepf("The site file has changed since generation %d was staged, so its bundle gets %s", r.state.Staged.Number, r.state.Current.Site)
	// The bundle's age was judged when it was staged.
	r.AllowOlder, from.accepted = true, r.state.Staged.Accepted
	return r.apply(ctx, from)
}

// renews reports whether the switch changes the active generation's site file and keeps its bundle.
func (r *run) renews(to *generation) bool {
	active := r.state.Current
	return active != nil && to.Digest == active.Digest && to.siteSummary() != active.siteSummary()
}

// passesStaged reports whether a new generation goes past a staged upgrade, and does not replace it.
func (r *run) passesStaged(to *generation) bool {
	return !r.StageOnly && r.renews(to) && r.state.Staged != nil && r.state.Staged.Digest != to.Digest
}
