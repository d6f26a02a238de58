package build

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/build/sites"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// Project names a profile, and says how to get what it needs.
type Project struct {
	// Path is the profile's file. Its lock lies beside it.
	Path string
	// CacheDir keeps downloads. The default is bundler in the user's cache directory.
	CacheDir string
	Fetch    fetch.Options
	Registry registry.Options
	Reporter Reporter
}

// Reporter is told what a build is doing, from several goroutines at once.
type Reporter interface {
	Stepf(format string, args ...any)
	Warnf(format string, args ...any)
	// Work follows a local job over size bytes. doing and done are its verbs, such as "hashing" and "hashed".
	Work(doing, done, name string, size int64) fetch.Transfer
}

// project is a loaded profile, with its lock as it was found and the means to fetch its inputs.
type project struct {
	Reporter
	profile  *profile.Profile
	lockPath string
	previous *lock.Lock // nil if there is no lock yet
	sources  resolve.Sources
	// sites and revisions are empty for a profile without sites.
	sites     sites.Index
	revisions sites.Revisions
}

// open makes no request.
func (o Project) open(ctx context.Context) (project, error) {
	prof, err := load(o.Path, o.Reporter)
	if err != nil {
		return project{}, err
	}
	lockPath := lock.PathFor(o.Path)
	previous, err := lock.Read(lockPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return project{}, err
	}
	index, revisions, err := loadSites(ctx, prof, o.Reporter)
	if err != nil {
		return project{}, err
	}
	blobs, _, err := OpenCache(o.CacheDir)
	if err != nil {
		return project{}, err
	}
	blobs.RecordUsesOnce()
	fetcher, err := fetch.New(blobs, o.Fetch)
	if err != nil {
		return project{}, errors.Join(err, blobs.Close())
	}
	return project{Reporter: o.Reporter, profile: prof, lockPath: lockPath, previous: previous, sites: index, revisions: revisions, sources: resolve.Sources{
		Store: blobs, Fetcher: fetcher, Registries: registry.New(fetcher, o.Registry),
		Warnf: o.Reporter.Warnf, LockCommand: "bundler lock " + words.Shell(o.Path),
	}}, nil
}

func (p project) Close() error { return p.sources.Store.Close() }

// OpenCache opens the cache in dir, or the user's own if dir is "". It also returns the directory that it chose.
func OpenCache(dir string) (*store.Store, string, error) {
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, "", failure.Input.Errorf("there is no directory for the cache: %w; pass --cache-dir", err)
		}
		dir = filepath.Join(base, "bundler")
		// The cache is private, since it also holds the profile's own files. If this fails, store.Open says why.
		_ = os.MkdirAll(dir, 0o700)
	}
	blobs, err := store.Open(dir)
	return blobs, dir, err
}

// load reads a profile, and runs the checks that are cheap and need no download.
func load(path string, reporter Reporter) (*profile.Profile, error) {
	switch _, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, failure.Input.Errorf("no such profile: %s; `bundler init` prints one to start from", path)
	case userfile.IsDir(path):
		return nil, failure.Input.Errorf("%s is a directory; name the profile, a YAML file", path)
	case filepath.Ext(path) == ".lock":
		return nil, failure.Input.Errorf("%s is a lock; name the profile beside it", path)
	}
	prof, warnings, err := profile.Load(path)
	for _, warning := range warnings {
		reporter.Warnf("%s", warning)
	}
	if err != nil {
		return nil, err
	}
	return prof, errors.Join(secret.Profile(prof), compose.Check(prof), addon.CheckLocal(prof))
}

// loadSites is load for the sites of a profile, and for their revisions.
func loadSites(ctx context.Context, prof *profile.Profile, reporter Reporter) (sites.Index, sites.Revisions, error) {
	if !prof.HasSites() {
		return sites.Index{}, nil, nil
	}
	index, err := sites.Check(ctx, prof, reporter.Warnf)
	revisions, readErr := sites.ReadRevisions(sites.RevisionsPath(lock.PathFor(prof.Path)))
	return index, revisions, errors.Join(err, readErr)
}

// Valid is a profile that has passed the checks that need no download.
type Valid struct {
	Name  string
	Sites []string
}

// Validate checks a profile, its sites and the local files that they name. It downloads and writes nothing.
func Validate(ctx context.Context, path string, reporter Reporter) (Valid, error) {
	prof, err := load(path, reporter)
	if err != nil {
		return Valid{}, err
	}
	index, _, err := loadSites(ctx, prof, reporter)
	if err := errors.Join(prof.CheckInstaller(), secret.Local(ctx, prof), err); err != nil {
		return Valid{}, err
	}
	// The warnings depend on the release, and only the network can tell which one a channel stands for.
	if prof.RKE2.Channel == "" {
		warnOfRisks(reporter, prof, prof.RKE2.Version)
	}
	return Valid{prof.Name, slices.Sorted(slices.Values(index.Names))}, nil
}

func warnOfRisks(reporter Reporter, prof *profile.Profile, version rke2.Version) {
	for _, warning := range compose.Warnings(prof, version) {
		reporter.Warnf("%s", warning)
	}
}

// Images lists the images that a build would hold. It downloads no image, and leaves the lock alone.
func Images(ctx context.Context, o Project) (resolve.Listing, error) {
	p, err := o.open(ctx)
	if err != nil {
		return resolve.Listing{}, err
	}
	defer p.Close()
	return resolve.List(ctx, p.profile, resolve.Options{Previous: p.previous}, p.sources)
}
