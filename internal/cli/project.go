package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// project is a profile with its lock on disk and the means to fetch its inputs.
type project struct {
	con        *cmdutil.Console
	profile    *profile.Profile
	lockPath   string
	previous   *lock.Lock // nil if there is no lock yet
	sources    resolve.Sources
	registries *registry.Client
}

// loadProfile finds every fault that needs no download to find.
func loadProfile(con *cmdutil.Console, path string) (*profile.Profile, error) {
	switch _, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, failure.Input.Errorf("no such profile: %s; `bundler init` prints one to start from", path)
	case cmdutil.IsDir(path):
		return nil, failure.Input.Errorf("%s is a folder; name the profile, a YAML file", path)
	case filepath.Ext(path) == ".lock":
		return nil, failure.Input.Errorf("%s is a lock; name the profile beside it", path)
	}
	prof, warnings, err := profile.Load(path)
	for _, warning := range warnings {
		con.Warnf("%s", warning)
	}
	if err != nil {
		return nil, err
	}
	return prof, errors.Join(secret.Profile(prof), compose.Check(prof), addon.CheckLocal(prof))
}

func warnOfRisks(con *cmdutil.Console, prof *profile.Profile, version rke2.Version) {
	for _, warning := range compose.Warnings(prof, version) {
		con.Warnf("%s", warning)
	}
}

// openProject makes no request. Close the project when done.
func openProject(con *cmdutil.Console, network *cmdutil.NetworkFlags, path string) (*project, error) {
	prof, err := loadProfile(con, path)
	if err != nil {
		return nil, err
	}
	p := &project{con: con, profile: prof, lockPath: lock.PathFor(path), sources: resolve.Sources{Warnf: con.Warnf, LockCommand: "bundler lock " + cmdutil.Word(path)}}
	if p.previous, err = lock.Read(p.lockPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if p.sources.Store, err = network.Cache.Open(); err != nil {
		return nil, err
	}
	if p.sources.Fetcher, err = network.Fetcher(con, p.sources.Store); err == nil {
		p.registries, err = network.Registries(con, p.sources.Fetcher)
		p.sources.Registries = p.registries
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *project) Close() error { return p.sources.Store.Close() }

// resolve returns the profile's lock, starting from the one on disk, which it leaves alone.
func (p *project) resolve(ctx context.Context, options resolve.Options) (*lock.Lock, error) {
	remedy := "run `" + p.sources.LockCommand + "` and commit the result"
	if options.Locked && p.previous == nil {
		return nil, failure.Input.Errorf("--locked needs %s, which does not exist; %s", p.lockPath, remedy)
	}
	options.Previous = p.previous
	locked, err := resolve.Profile(ctx, p.profile, options, p.sources)
	if errors.Is(err, resolve.ErrStale) {
		return nil, fmt.Errorf("%s: %w\n--locked forbids changing it; %s", p.lockPath, err, remedy)
	}
	if err != nil {
		return nil, err
	}
	warnOfRisks(p.con, p.profile, locked.RKE2.Version)
	if _, chosen := p.profile.RKE2.Config["ingress-controller"]; !chosen && p.previous != nil {
		if was, now := p.previous.RKE2.Version.DefaultIngress(), locked.RKE2.Version.DefaultIngress(); was != now {
			p.con.Warnf("RKE2's default ingress controller is now %s, so nodes that run %s will refuse this without --reconfigure; to keep theirs, set ingress-controller: %[2]s in rke2.config", now, was)
		}
	}
	return locked, nil
}

// saveLock leaves an equal lock untouched, so that a read-only checkout builds. It returns a line for a summary.
func (p *project) saveLock(locked *lock.Lock) (string, error) {
	if locked.Equal(p.previous) {
		return p.lockPath + " (unchanged)", nil
	}
	if err := locked.Write(p.lockPath); err != nil {
		return "", failure.Input.Errorf("cannot write %s: %w", p.lockPath, err)
	}
	if p.previous == nil {
		return p.lockPath + " (new; commit it with the profile)", nil
	}
	return p.lockPath + " (updated)", nil
}
