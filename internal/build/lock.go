package build

import (
	"context"
	"errors"
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Locked is a profile whose lock has been brought up to date and saved.
type Locked struct {
	Profile  *profile.Profile
	LockPath string
	// Previous is the lock as it was before, or nil if there was none.
	Lock, Previous *lock.Lock
	// Changed says that Lock differs from Previous.
	Changed bool
	// Downloaded counts the bytes that came over the network.
	Downloaded int64
	// Sites are sorted by name. RevisionsPath is "" for a profile without any.
	Sites         []LockedSite
	RevisionsPath string
	// Renders counts the times that a chart's templates have run, if the profile has sites.
	Renders int
}

// LockedSite is the revision of a site.
type LockedSite struct {
	Name     string `json:"name"`
	Revision int    `json:"revision"`
	// Changed means that the site is new, or differs from the revision that was recorded before.
	Changed bool `json:"changed"`
}

// Lock pins every download of a profile, and saves the lock. update names the parts whose pins are made afresh.
func Lock(ctx context.Context, o Project, update []string) (Locked, error) {
	p, err := o.open(ctx)
	if err != nil {
		return Locked{}, err
	}
	defer p.Close()
	r, err := p.resolve(ctx, resolve.Options{Update: update})
	if err != nil {
		return Locked{}, err
	}
	return p.describe(r), userfile.Together(p.saveSteps(r)...)
}

// resolve returns the profile's lock and the sites' revisions. It starts from the saved ones, and writes neither file.
func (p project) resolve(ctx context.Context, options resolve.Options) (resolved, error) {
	remedy := "run `" + p.sources.LockCommand + "` and commit the result"
	if options.Locked && p.previous == nil {
		return resolved{}, failure.Input.Errorf("--locked needs %s, which does not exist; %s", p.lockPath, remedy)
	}
	options.Previous = p.previous
	locked, surveyed, err := resolve.Profile(ctx, p.profile, options, p.sources)
	if errors.Is(err, resolve.ErrStale) {
		return resolved{}, fmt.Errorf("%s: %w\n--locked forbids changing it; %s", p.lockPath, err, remedy)
	}
	if err != nil {
		return resolved{}, err
	}
	warnOfRisks(p.Reporter, p.profile, locked.RKE2.Version)
	if p.previous != nil {
		p.warnOfUpgrade(p.previous.RKE2.Version, locked.RKE2.Version)
	}
	r := resolved{lock: locked, changed: !options.Locked && !locked.Equal(p.previous), sites: surveyed}
	err = p.revise(&r, options.Locked)
	return r, err
}

// warnOfUpgrade says why nodes that run one release would refuse a bundle of another. New nodes take it all the same.
func (p project) warnOfUpgrade(from, to rke2.Version) {
	if to.Minor > from.Minor+1 {
		p.Warnf("RKE2 %s skips a minor version, so nodes that run %s will refuse it; to upgrade them, set rke2.version to v%d.%d first", to, from, from.Major, from.Minor+1)
	}
	_, chosen := p.profile.RKE2.Config["ingress-controller"]
	if was, now := from.DefaultIngress(), to.DefaultIngress(); was != now && !chosen {
		p.Warnf("RKE2's default ingress controller is now %s, so nodes that run %s will refuse this without --reconfigure; to keep theirs, set ingress-controller: %[2]s in rke2.config", now, was)
	}
}

// saveLock does not rewrite a lock that is unchanged, so that a read-only checkout builds.
func (p project) saveLock(r resolved) error {
	if !r.changed {
		return nil
	}
	if err := r.lock.Write(p.lockPath); err != nil {
		return failure.Input.Errorf("cannot write %s: %w", p.lockPath, err)
	}
	return nil
}

func (p project) describe(r resolved) Locked {
	described := Locked{
		Profile: p.profile, LockPath: p.lockPath, Lock: r.lock, Previous: p.previous, Changed: r.changed,
		Downloaded: p.sources.Fetcher.Stats().Downloaded, Renders: r.sites.Renders,
	}
	for _, each := range r.revised {
		described.Sites, described.RevisionsPath = append(described.Sites, LockedSite{each.Name, each.Revision, each.Changed}), p.revisionsPath()
	}
	return described
}
