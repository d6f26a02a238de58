package generation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// site returns the generation's site file, or nil. Its signature was verified when it was given, and is not verified
// again, so that a change of keys does not strand the node.
func (g *generation) site() (*site.File, error) {
	if g.siteName() == "" {
		return nil, nil
	}
	s, err := site.Decode(g.SiteFile)
	if kind, _ := failure.KindOf(err); kind == failure.Verification || err == nil && s.Digest != g.Site.Digest {
		return nil, failure.Verification.Errorf("the copy of the file of site %s in %s is damaged; give the file again with --site", g.Site.Name, stateFile)
	}
	if err != nil {
		return nil, fmt.Errorf("the copy of the file of site %s in %s: %w", g.Site.Name, stateFile, err)
	}
	return s, nil
}

func (g *generation) siteName() string { return g.siteSummary().Name }

// siteSummary is zero if there is no generation, or it has no site.
func (g *generation) siteSummary() site.Summary {
	if g == nil || g.Site == nil {
		return site.Summary{}
	}
	return *g.Site
}

// chooseSite returns the site file that goes with a bundle on this node: the one given, or else the one that the node
// keeps. It is nil if there is none. The caller has verified r.Site.
func (r *run) chooseSite(digest store.Digest, c bundle.Config) (*site.File, error) {
	keeper := r.siteKeeper(digest)
	switch own := keeper.siteName(); {
	case r.Site != nil:
		if err := r.checkGivenSite(digest, c, own); err != nil {
			return nil, err
		}
		return r.Site, nil
	case own != "" && c.Sites == nil && !r.Reconfigure:
		return nil, failure.Input.Errorf("this node belongs to the site %s, and this bundle of %s was built without sites, so the node would lose the site's inventory, settings and values; "+
			"use a bundle whose profile has sites or, if you mean it, pass --reconfigure", own, c.Name)
	case c.Sites == nil:
		return nil, nil
	}
	return keeper.site()
}

// checkGivenSite refuses a file that is not for this node, whose site is own, or that does not suit the bundle. What
// another site's file lacks is beside the point, so that is not reported.
func (r *run) checkGivenSite(digest store.Digest, c bundle.Config, own string) error {
	given, active := r.Site, r.state.Current
	if given.Profile != c.Name || c.Sites == nil {
		return given.Suits(c)
	}
	if own != "" && own != given.Name && active.siteName() != given.Name && !r.Reconfigure && !r.awaits(given) {
		return failure.Input.Errorf("this node belongs to the site %s, and the file is for the site %s; use the file of %[1]s or, "+
			"if the site has been renamed or RKE2 has never run here, pass --reconfigure", own, given.Name)
	}
	err := given.Suits(c)
	if err != nil && active != nil && active.Digest == digest {
		return fmt.Errorf("%w\nthat is the bundle which this node runs; if the file is from a later build, upgrade to that build, and give the file with --site", err)
	}
	return err
}

// awaits reports whether a staged generation or an unfinished switch has this site file, and so has accepted it.
func (r *run) awaits(s *site.File) bool {
	return r.state.unfinished().siteSummary().Digest == s.Digest || r.state.Staged.siteSummary().Digest == s.Digest
}

// siteKeeper returns the generation whose site file a bundle gets if none is given. It is nil on a new node.
func (r *run) siteKeeper(digest store.Digest) *generation {
	s := r.state
	if begun := s.unfinished(); begun != nil && begun.Digest == digest {
		return begun
	}
	// A site file that was staged with an upgrade comes with that upgrade. One that was staged alone awaits activate.
	if s.Staged != nil && s.Staged.Digest == digest && (s.Current == nil || s.Current.Digest != digest) && !r.stagedSiteSuperseded() {
		return s.Staged
	}
	return cmp.Or(s.unfinished(), s.Current, s.Staged)
}

// stagedSiteSuperseded reports whether the node's site file has been renewed or rolled back since the staged generation
// was made, so that activating it as it is would undo that.
func (r *run) stagedSiteSuperseded() bool {
	staged, active := r.state.Staged, cmp.Or(r.state.unfinished(), r.state.Current)
	switch {
	case staged.siteName() == "" || active.siteName() == "" || staged.Name != active.Name || staged.Site.Digest == active.Site.Digest:
		return false
	case staged.SiteInherited:
		return true
	}
	return staged.Number < active.Number && (staged.Site.Name != active.Site.Name || staged.Site.Revision <= active.Site.Revision)
}

// checkSiteAge refuses a given site file that is older than the node's, or than one that is on its way in.
func (r *run) checkSiteAge(to *generation) error {
	s := r.state
	if r.Site == nil || r.AllowOlder || to.is(s.Current) || to.is(s.unfinished()) || to.is(s.Staged) && !r.stagedSiteSuperseded() {
		return nil
	}
	same := func(g *generation) bool { return g.siteName() == r.Site.Name && g.Name == r.Site.Profile }
	if same(s.Current) {
		if err := r.Site.CheckAge(*s.Current.Site, s.SiteHistory); err != nil {
			return err
		}
	}
	for _, g := range []*generation{s.unfinished(), s.Staged} {
		if same(g) && !g.SiteInherited && r.Site.Revision < g.Site.Revision {
			return failure.Input.Errorf("the file of site %s has revision %d, which is older than the %d that this node holds for generation %d; run activate for that one, or pass --allow-older",
				r.Site.Name, r.Site.Revision, g.Site.Revision, g.Number)
		}
	}
	return nil
}

// checkKeepsStagedSite refuses a new generation that would replace the staged one, and so lose a site file that the
// node has nowhere else. checkSiteAge decides if a site file is given.
func (r *run) checkKeepsStagedSite(to *generation) error {
	staged := r.state.Staged
	replaces := to.Number > r.state.Last && !r.passesStaged(to)
	if r.Site != nil || r.AllowOlder || !replaces || to.Site == nil || staged.siteName() == "" || *staged.Site == *to.Site || r.stagedSiteSuperseded() {
		return nil
	}
	return failure.Input.Errorf("this would replace the staged generation %d, and lose its file of %s, which was never activated; "+
		"give that file or a newer one with --site, run activate first or, to stay on revision %d, pass --allow-older", staged.Number, staged.Site, to.Site.Revision)
}

// ofThisSite leaves out the nodes of other sites, whose names may be the same as those of this site's.
func (r *run) ofThisSite(to *generation, peers []Status) []Status {
	if to.Site == nil {
		return peers
	}
	return slices.DeleteFunc(slices.Clone(peers), func(peer Status) bool {
		name := peer.Site
		if peer.Staged != nil {
			name = cmp.Or(peer.Staged.Site, name)
		}
		return name != "" && name != to.Site.Name && name != r.state.Current.siteName()
	})
}
