package generation

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/tailor"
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
	if err != nil && s != nil && r.Site == nil {
		err = fmt.Errorf("%w\nthat is the file which this node keeps (%s); apply the bundle with --site and that build's file", err, s.Summary())
	}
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
	if len(id.Network) > 0 {
		r.Warnf("the inventory describes this node's network, which only a disk sets up; this host keeps the network that it has")
	}
	if err := r.checkSecretsOfNewSite(c, id.Role); err != nil {
		return nil, err
	}
	if err := r.findCluster(ctx, id, c.RKE2.Config[rke2.Server]); err != nil {
		return nil, err
	}
	to, generated, err := r.deriveTailored(from.digest, c, s, id, r.originals(ctx, *from))
	if err != nil {
		return nil, err
	}
	from.generated, to.Accepted = generated, from.accepted
	to.SiteInherited = s != nil && to.siteSummary() == r.state.Current.siteSummary()
	if err := to.keepConfig(from.platform.Config, generated); err != nil {
		return nil, err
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
	if err := r.checkKeepsStagedSite(to); err != nil {
		return Plan{}, err
	}
	w, err := r.prepare(ctx, to, false)
	if err != nil {
		return Plan{}, err
	}
	if err := r.obtain(ctx, from, w); err != nil {
		return Plan{}, err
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

// obtain checks the host, gives the pool what it lacks for the plan, and verifies the source.
func (r *run) obtain(ctx context.Context, from source, w *work) error {
	defer r.closePooled()
	// A patch adds to the space that the host must have, but the host's own faults are the first to report.
	lack := r.gather(ctx, &from, w)
	if err := cmp.Or(r.checkHost(w, false), lack); err != nil {
		return err
	}
	return errors.Join(explainDamage(r.fillPool(ctx, from, w)), from.job.Close())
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
		if f.mayBeRepacked() {
			r.state.relink(f.Content())
		}
		if f.Recipe != "" {
			to.Files[i].Digest = assembled[f.Recipe]
		} else if versions := r.versionsOf(f); len(versions) > 0 {
			to.Files[i] = versions[0]
		}
	}
	for _, g := range []*generation{r.state.unfinished(), r.state.Current, r.state.Staged} {
		if g != nil && sameJSON(g.asInBundle(), to.asInBundle()) {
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
