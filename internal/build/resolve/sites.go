package resolve

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/build/sites"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Sites is what a profile's sites come to. It is zero for a profile without any.
type Sites struct {
	Bundle *bundle.Sites
	// Contents lack their revisions.
	Contents []site.Site
	// Renders counts the times that the templates of an add-on's chart have run.
	Renders int
}

// renderSites returns the add-ons of the profile alone, and keeps what it finds about the sites in the resolver.
func (r *resolver) renderSites(ctx context.Context, locked *lock.Lock, loaded []addon.Addon, findings []profile.Finding) (_ []addon.Rendered, err error) {
	r.survey, err = sites.Render(ctx, sites.Input{
		Profile: r.profile, Lock: locked, Addons: loaded, Findings: findings, SearchSecrets: r.secrets != nil, Warnf: r.warnf,
	})
	if err != nil {
		return nil, err
	}
	return r.survey.Alone, nil
}

// check returns the findings about the add-ons, and an error if any is not waived. Those of sites stay in the survey.
func (r *resolver) check(locked *lock.Lock, rendered []addon.Rendered) ([]profile.Finding, error) {
	if r.survey != nil {
		return nil, r.survey.Err()
	}
	findings := addon.Check(r.profile, locked.RKE2.Version, rendered)
	_, err := addon.Judge(r.profile, findings)
	return findings, err
}

// sitesPackaged renders RKE2's own charts for the sites that have values for them.
func (r *resolver) sitesPackaged(ctx context.Context, locked *lock.Lock, alone addon.Packaged) (err error) {
	var files map[string][]byte
	if r.survey.TunesPackaged() {
		if files, err = r.chartFiles(ctx, locked.Platforms[r.profile.Arch[0]].Core()); err != nil {
			return err
		}
	}
	return r.survey.RenderPackaged(ctx, files, alone)
}

func (r *resolver) sites(locked *lock.Lock) Sites {
	if r.survey == nil {
		return Sites{}
	}
	pinned, inRelease := map[string]bool{}, map[string]bool{}
	for _, image := range locked.Images {
		pinned[image.Ref] = !slices.ContainsFunc(r.profile.Arch, func(arch rke2.Arch) bool { return !image.Has(arch) })
	}
	for _, ref := range locked.Platforms[r.profile.Arch[0]].RKE2Images() {
		inRelease[ref] = inArchives(locked, ref)
	}
	held := func(ref string) bool { return pinned[ref] || inRelease[ref] }
	contents := r.survey.Contents(held, func(ref string) bool { return inRelease[ref] })
	return Sites{Bundle: r.survey.Bundle, Contents: contents, Renders: r.survey.Renders}
}

// siteOnly reports whether the profile alone has no use for the image.
func (n need) siteOnly() bool {
	return !slices.ContainsFunc(n, func(use addon.Use) bool { return !use.SiteOnly })
}

// lockedFor returns what the lock says that the image is for, which no site may change while the profile needs it too.
func (n need) lockedFor() []string {
	if n.siteOnly() {
		return []string{bundle.SiteValues}
	}
	return slices.DeleteFunc(slices.Clone(n), func(use addon.Use) bool { return use.SiteOnly }).sources()
}

func absenceTag(n need) string { return "absent/v1/" + n.ref() }

// cacheAbsent records the guesses that only sites make, and that their registry lacks. The lock must not record them,
// since the bundle would then depend on a site that needs no image.
func (r *resolver) cacheAbsent(needs []need, pinned []*lock.Image) error {
	for i, n := range needs {
		if pinned[i] != nil || !n.siteOnly() || r.knownAbsent(n) || r.cachedAbsent(n) {
			continue
		}
		if err := derived.Save(r.Store, absenceTag(n), true); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) cachedAbsent(n need) bool {
	absent, _ := derived.Load[bool](r.Store, absenceTag(n))
	return absent && !r.isPinned(n)
}

func (r *resolver) isPinned(n need) bool {
	return slices.ContainsFunc(r.Previous.Images, func(used lock.UsedImage) bool { return used.Ref == n.ref() })
}

// lookUpSiteGuess tells a locked build whether a guess that the lock does not pin would be pinned. The error is the
// registry's, or the one for a stale lock.
func (r *resolver) lookUpSiteGuess(ctx context.Context, n need) error {
	if err := r.lookUp(ctx, n); err != nil {
		return err
	}
	return r.mayPin(n.ref())
}

// forSites records which sites an error about an image concerns.
func (r *resolver) forSites(n need, err error) error {
	if r.survey == nil {
		return err
	}
	return failure.ForSites(err, r.survey.Users(n.ref())...)
}
