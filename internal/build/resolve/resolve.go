// Package resolve turns a profile into a lock that pins every download. No other stage chooses versions.
package resolve

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/build/archcheck"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const (
	maxChecksums = 1 << 20
	maxDownload  = 64 << 30
)

// These are the parts of a lock that Options.Update can name. It also takes an add-on's name, which covers its images.
const (
	PartRKE2       = "rke2"
	PartRPM        = "rpm"
	PartCNIPlugins = "cniPlugins"
	PartImages     = "images"
	PartOS         = "os"
	// All stands for every part.
	All = "*"
)

// ErrStale is wrapped by the error for a lock that would have to change under Options.Locked.
var ErrStale = failure.Input.Errorf("the lock does not match the profile")

// Sources holds the clients that download a build's inputs, and the store that caches them.
type Sources struct {
	Fetcher    *fetch.Fetcher
	Store      *store.Store
	Registries *registry.Client
	Warnf      func(format string, args ...any) // may be nil
	// LockCommand is the command line that locks this profile. Error messages suggest it.
	LockCommand string
}

// Options controls which pins of the previous lock are kept.
type Options struct {
	// Previous is kept wherever the profile still asks for the same thing. It may be nil.
	Previous *lock.Lock
	// Update names the parts to resolve again.
	Update []string
	// Locked makes any change to the lock an error, so nothing unpinned is downloaded.
	Locked bool
	// Disk says that a disk will be built, so every architecture must have its base.
	Disk bool
	// NoBundle says that only an image of the tree will be built, to which a bundle's limit on layers does not apply.
	NoBundle bool
}

type resolver struct {
	Sources
	Options
	profile  *profile.Profile
	pins     map[string]lock.Input
	indexes  chart.Indexes
	answers  *image.Answers
	archives *imageArchives
	// secrets is nil for List, which writes no file that could leak a secret.
	secrets *secret.Check
}

// Profile returns the profile's lock, or an error if the profile has findings that it does not waive. It downloads and
// verifies everything that it newly pins, except the layers of images.
func Profile(ctx context.Context, prof *profile.Profile, options Options, sources Sources) (*lock.Lock, error) {
	if options.Disk {
		if err := checkBases(prof); err != nil {
			return nil, err
		}
	}
	r, locked, rendered, err := prepare(ctx, prof, options, sources, secret.New(prof, sources.Store))
	if err != nil {
		return nil, err
	}
	findings := addon.Check(prof, locked.RKE2.Version, rendered)
	if _, err := addon.Judge(prof, findings); err != nil {
		return nil, err
	}
	if err := r.checkSizeEarly(ctx, locked, rendered); err != nil {
		return nil, err
	}
	for _, arch := range prof.Arch {
		if locked.Platforms[arch], err = r.platform(ctx, locked.RKE2.Version, arch); err != nil {
			return nil, err
		}
		checker := archcheck.Checker{Profile: prof, Blobs: r.Store, Arch: arch}
		if err := checker.Pins(ctx, locked.Platforms[arch]); err != nil {
			return nil, err
		}
	}
	if err := r.images(ctx, locked, rendered, findings); err != nil {
		return nil, err
	}
	if options.Locked && !locked.Equal(options.Previous) {
		return nil, fmt.Errorf("%w: it pins things that the profile no longer asks for", ErrStale)
	}
	if err := r.checkSize(locked); err != nil {
		return nil, err
	}
	return locked, nil
}

// prepare does the steps that need no large download: it pins the release and the add-ons, and renders the add-ons.
func prepare(ctx context.Context, prof *profile.Profile, options Options, sources Sources, secrets *secret.Check) (*resolver, *lock.Lock, []addon.Rendered, error) {
	r, err := newResolver(prof, options, sources)
	if err != nil {
		return nil, nil, nil, err
	}
	defer r.indexes.Close()
	r.secrets = secrets
	locked := &lock.Lock{Platforms: map[rke2.Arch]lock.Platform{}}
	if locked.RKE2, err = r.release(ctx); err != nil {
		return nil, nil, nil, err
	}
	if err := r.checkOwnSecrets(ctx, locked.RKE2.Version); err != nil {
		return nil, nil, nil, err
	}
	// The lists come first, because they clear the findings about operators that rendering raises.
	if err := r.imageLists(ctx, locked); err != nil {
		return nil, nil, nil, err
	}
	rendered, err := r.addons(ctx, locked)
	return r, locked, rendered, err
}

func newResolver(prof *profile.Profile, options Options, sources Sources) (*resolver, error) {
	parts := []string{PartRKE2, PartRPM, PartCNIPlugins, PartImages, PartOS}
	for _, wanted := range prof.Addons {
		parts = append(parts, wanted.Name)
	}
	for _, name := range options.Update {
		if name != All && !slices.Contains(parts, name) {
			return nil, failure.Input.Errorf("the lock has no part %q to update; choose %s", name, words.Either(parts))
		}
	}
	if options.Previous == nil {
		options.Previous = &lock.Lock{}
	}
	archives := &imageArchives{blobs: sources.Store, scanned: map[store.Digest][]archive.Image{}}
	return &resolver{Sources: sources, Options: options, profile: prof, pins: options.Previous.Pins(), archives: archives, answers: &image.Answers{}}, nil
}

func (r *resolver) platform(ctx context.Context, version rke2.Version, arch rke2.Arch) (lock.Platform, error) {
	var platform lock.Platform
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.assets(ctx, version, arch, &platform) })
	group.Go(func() (err error) {
		platform.RPM, err = r.packages(ctx, version, arch)
		return err
	})
	group.Go(func() (err error) {
		platform.CNIPlugins, err = r.cniPlugins(ctx, arch)
		return err
	})
	group.Go(func() (err error) {
		if platform.Files, err = r.files(ctx, arch); err != nil {
			return err
		}
		if platform.Delivered, err = r.deliverFiles(ctx, arch, platform.Files); err != nil {
			return err
		}
		return r.checkDownloadedSecrets(ctx, arch, platform.Files)
	})
	group.Go(func() (err error) {
		platform.Base, err = r.base(ctx, arch)
		return err
	})
	err := group.Wait()
	return platform, err
}

func (r *resolver) updating(part string) bool {
	return slices.Contains(r.Update, part) || slices.Contains(r.Update, All)
}

// kept returns the earlier pin of an address, unless its part is being updated.
func (r *resolver) kept(part, address string) (lock.Input, bool) {
	input, ok := r.pins[address]
	return input, ok && !r.updating(part)
}

// mayChange must be called before anything new is pinned. It fails under Options.Locked.
func (r *resolver) mayChange(format string, args ...any) error {
	if r.Locked {
		return fmt.Errorf("%w: it does not pin %s", ErrStale, fmt.Sprintf(format, args...))
	}
	return nil
}

// pin downloads an item and returns its pin. If the URL was pinned before and its content has changed, that is an error
// unless the update names this part explicitly. Updating All is not enough.
func (r *resolver) pin(ctx context.Context, part string, item fetch.Item) (lock.Input, error) {
	if old, ok := r.kept(part, item.URL); ok {
		if item.Digest != "" && item.Digest != old.Digest {
			return lock.Input{}, failure.Verification.Errorf("%s: upstream now lists %s, but the lock pins %s%s", item.URL, item.Digest, old.Digest, r.ifTrusted(part))
		}
		_, err := r.Fetcher.Get(ctx, r.lockedItem(old, part))
		return old, err
	}
	if item.MaxSize == 0 {
		item.MaxSize = maxDownload
	}
	blob, err := r.Fetcher.Get(ctx, item)
	if err != nil {
		return lock.Input{}, err
	}
	if old, ok := r.pins[item.URL]; ok && old.Digest != blob.Digest {
		change := fmt.Sprintf("%s has changed since it was locked (%s, now %s)", item.URL, old.Digest.Short(), blob.Digest.Short())
		// Release files never change, and only the lock protects them. Packages have signatures, and keys fingerprints.
		if part != PartRPM && !slices.Contains(r.Update, part) {
			return lock.Input{}, failure.Verification.Errorf("%s%s", change, r.ifTrusted(part))
		}
		r.warnf("%s; find out why before you ship it", change)
	}
	return lock.NewInput(item.URL, blob), nil
}

func (r *resolver) checksums(input lock.Input) (fetch.Checksums, error) {
	data, err := r.Store.Read(input.Digest, maxChecksums)
	if err != nil {
		return nil, err
	}
	sums, err := fetch.ParseChecksums(data)
	if err != nil {
		return nil, failure.Verification.Errorf("%s: %w", input.URL, err)
	}
	return sums, nil
}

// Fetch downloads every input of the lock that the store lacks.
func Fetch(ctx context.Context, locked *lock.Lock, sources Sources) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := sources.Fetcher.All(ctx, sources.lockedItems(locked))
		return err
	})
	group.Go(func() error { return image.Fetch(ctx, sources.forImages(), locked.PinnedImages()) })
	if err := group.Wait(); err != nil {
		return err
	}
	return sources.checkRepodata(locked)
}

func (s Sources) warnf(format string, args ...any) {
	if s.Warnf != nil {
		s.Warnf(format, args...)
	}
}

func itemFor(input lock.Input) fetch.Item {
	return fetch.Item{Name: input.Name(), URL: input.URL, Digest: input.Digest, Size: input.Size}
}

func (s Sources) ifTrusted(part string) string {
	if part != "" {
		part = " " + part
	}
	return "; if you trust the change, run `" + s.LockCommand + " --update" + part + "`"
}
