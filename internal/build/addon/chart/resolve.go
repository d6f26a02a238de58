package chart

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// Sources holds the clients that download charts, and the store that caches them.
type Sources struct {
	Fetcher    *fetch.Fetcher
	Store      *store.Store
	Registries *registry.Client
	Warnf      func(string, ...any)
	// OnStale, if set, is called for each stale subchart in a chart directory. The subchart is kept, as Helm keeps it.
	OnStale func(StaleSubchart)
	// Indexes, if set, lets several calls of Resolve share one download of each index.
	Indexes *Indexes
	// IfChanged ends the error for a download that is not the file which the previous lock pins.
	IfChanged string
}

type resolver struct {
	Sources
	wanted    *profile.Chart
	previous  lock.Chart // zero if there is none
	mayChange func(what string) error
}

// Resolve pins a chart, and puts everything that Open needs in the store. It keeps previous, which may be nil, if that
// still matches wanted. Otherwise it calls mayChange before it pins the chart again.
func Resolve(ctx context.Context, src Sources, wanted *profile.Chart, previous *lock.Chart, mayChange func(what string) error) (lock.Chart, error) {
	r := newResolver(src, wanted, previous)
	r.mayChange = mayChange
	pinned, err := r.resolve(ctx)
	if err != nil {
		return lock.Chart{}, fmt.Errorf("%s: %w", describe(wanted), err)
	}
	return pinned, nil
}

func newResolver(src Sources, wanted *profile.Chart, previous *lock.Chart) *resolver {
	r := &resolver{Sources: src, wanted: wanted, previous: *cmp.Or(previous, &lock.Chart{})}
	r.Indexes = cmp.Or(r.Indexes, &Indexes{})
	if r.Registries != nil {
		r.Registries = r.Registries.WithRedirectLogins(registryLogin)
	}
	if r.Warnf == nil {
		r.Warnf = func(string, ...any) {}
	}
	if r.OnStale == nil {
		r.OnStale = func(StaleSubchart) {}
	}
	return r
}

func (r *resolver) resolve(ctx context.Context) (pinned lock.Chart, err error) {
	switch {
	case r.wanted.Local != nil:
		pinned, err = r.local(ctx)
	case r.keepsRemote():
		pinned = r.previous
		err = r.restore(ctx, pinned.Repo, pinned.ChartFile)
	default:
		pinned, err = r.remote(ctx)
	}
	if err != nil {
		return pinned, err
	}
	if pinned.Provenance, err = r.provenance(ctx, pinned); err != nil {
		return pinned, err
	}
	c, err := open(r.Store, pinned)
	if err != nil {
		return pinned, err
	}
	if pinned.Repo == "" {
		pinned.Name, pinned.Version = c.name, c.version
		if !r.accepts(c.version) {
			return pinned, failure.Input.Errorf("its version is %s, not %s%s; correct or remove version", c.version, r.wanted.Version, selectorFor(r.wanted).nearMiss([]string{c.version}))
		}
	}
	if err := r.verify(pinned, c); err != nil {
		return pinned, err
	}
	c.warn(r.Warnf)
	return pinned, nil
}

// accepts reports whether the profile allows a version that is already chosen.
func (r *resolver) accepts(version string) bool {
	return r.wanted.Version == "" || selectorFor(r.wanted).allows(version)
}

// keepsRemote reports whether the previous pin still applies. The lock does not record a range, so any range that
// holds the pinned version matches it.
func (r *resolver) keepsRemote() bool {
	wanted, previous := r.wanted, r.previous
	if wanted.URL != "" {
		return previous.Repo == "" && previous.URL == wanted.URL
	}
	if previous.Repo != wanted.Repo || previous.Name != wanted.Name {
		return false
	}
	if wanted.VersionRange() != "" {
		return r.accepts(previous.Version)
	}
	return wanted.Version == "" || wanted.Version == previous.Version || wanted.Version == previous.Requested
}

func (r *resolver) remote(ctx context.Context) (pinned lock.Chart, err error) {
	if err := r.mayChange(describe(r.wanted)); err != nil {
		return pinned, err
	}
	if r.wanted.URL != "" {
		pinned.ChartFile, err = r.download(ctx, "", r.wanted.URL, "")
		return pinned, err
	}
	pinned.Name, pinned.Repo = r.wanted.Name, r.wanted.Repo
	pinned.Version, pinned.ChartFile, err = r.find(ctx, pinned.Repo, pinned.Name, selectorFor(r.wanted))
	if pinned.Version == otherSpelling(r.wanted.Version) {
		pinned.Requested = r.wanted.Version
	}
	return pinned, err
}

// find downloads the version of a chart that want selects.
func (r *resolver) find(ctx context.Context, repo, name string, want selector) (version string, file lock.ChartFile, err error) {
	if isOCI(repo) {
		return r.findInRegistry(ctx, repo+"/"+name, want)
	}
	if version, file, err = r.findInIndex(ctx, repo, name, want); err != nil {
		return "", file, err
	}
	return version, file, r.checkListed(ctx, repo, name, version, file)
}

// download fetches address with the login for repo, which may be "". listed is its digest in repo's index, or "".
func (r *resolver) download(ctx context.Context, repo, address string, listed store.Digest) (lock.ChartFile, error) {
	return r.get(ctx, repo, fetch.Item{URL: address, Digest: listed, Advice: r.staleIndex(address)})
}

func (r *resolver) get(ctx context.Context, repo string, item fetch.Item) (lock.ChartFile, error) {
	item.MaxSize, item.Auth = maxArchive, repositoryLogin(repo, item.URL)
	blob, err := r.Fetcher.Get(ctx, item)
	return lock.ChartFile{URL: item.URL, Size: blob.Size, Digest: blob.Digest}, err
}

// restore downloads a pinned file unless the store has it.
func (r *resolver) restore(ctx context.Context, repo string, file lock.ChartFile) error {
	switch {
	case isOCI(file.URL):
		return r.pullLayer(ctx, file)
	case !isHTTP(file.URL) || file.Digest == "":
		return failure.Input.Errorf("the lock pins %.200q, which is not an https, http or oci address with a digest; remove the entry and lock again", file.URL)
	}
	_, err := r.get(ctx, repo, fetch.Item{URL: file.URL, Digest: file.Digest, Advice: r.IfChanged})
	return err
}

func (r *resolver) local(ctx context.Context) (pinned lock.Chart, err error) {
	info, err := os.Stat(r.wanted.Local.Host)
	if err != nil {
		return pinned, failure.Input.Errorf("%w; correct the path", err)
	}
	if info.IsDir() {
		return r.directory(ctx)
	}
	pinned.ChartFile, err = r.putFile(*r.wanted.Local)
	if err == nil && pinned.ChartFile != r.previous.ChartFile {
		err = r.mayChange(describe(r.wanted) + " as it is now")
	}
	return pinned, err
}

func (r *resolver) putFile(file profile.Path) (lock.ChartFile, error) {
	if info, err := os.Stat(file.Host); err == nil && (info.Size() > maxArchive || !info.Mode().IsRegular()) {
		return lock.ChartFile{}, failure.Input.Errorf("%s is not a file of at most %s; name a chart's archive", file.Name, bytesize.Size(maxArchive))
	}
	data, err := os.ReadFile(file.Host)
	if err != nil {
		return lock.ChartFile{}, failure.Input.Mark(err)
	}
	return r.put(file.Name, data)
}

func (r *resolver) put(name string, data []byte) (lock.ChartFile, error) {
	blob, err := r.Store.Put(bytes.NewReader(data))
	return lock.ChartFile{Path: name, Size: blob.Size, Digest: blob.Digest}, err
}

func isOCI(address string) bool { return strings.HasPrefix(address, "oci://") }

func isHTTP(address string) bool {
	return strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")
}
