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
	"github.com/bundler/bundler/internal/build/sites"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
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
	Prefetch    *Prefetch // may be nil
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
	// early holds the images that are pinned before RKE2's archives, unless one of them may fail the build.
	early []lock.Image
	// fileUses are the images of the manifests among the profile's files.
	fileUses []addon.Use
	// secrets is nil for List, which writes no file that could leak a secret.
	secrets *secret.Check
	// survey is nil unless the profile has sites, and until the add-ons are rendered.
	survey *sites.Survey
}

// Profile returns the profile's lock and what its sites come to, or an error if the profile has findings that it does
// not waive. It downloads and verifies everything that it newly pins, except the layers of images.
func Profile(ctx context.Context, prof *profile.Profile, options Options, sources Sources) (*lock.Lock, Sites, error) {
	if options.Disk {
		if err := checkBases(prof); err != nil {
			return nil, Sites{}, err
		}
	}
	r, locked, rendered, err := prepare(ctx, prof, options, sources, secret.New(prof, sources.Store))
	if err == nil {
		err = r.complete(ctx, locked, rendered)
	}
	if err != nil {
		return nil, Sites{}, err
	}
	return locked, r.sites(locked), nil
}

// complete checks the add-ons, and then pins the large downloads.
func (r *resolver) complete(ctx context.Context, locked *lock.Lock, rendered []addon.Rendered) error {
	findings, err := r.check(locked, rendered)
	if err != nil {
		return err
	}
	if err := r.checkSizeEarly(ctx, locked, rendered); err != nil {
		return err
	}
	for _, arch := range r.profile.Arch {
		if locked.Platforms[arch], err = r.platform(ctx, locked.RKE2.Version, arch); err != nil {
			return err
		}
		checker := archcheck.Checker{Profile: r.profile, Blobs: r.Store, Arch: arch}
		if err := checker.Pins(locked.Platforms[arch]); err != nil {
			return err
		}
	}
	if err := r.images(ctx, locked, rendered, findings); err != nil {
		return err
	}
	if err := r.verifyImages(ctx, locked); err != nil {
		return err
	}
	if r.Locked && !locked.Equal(r.Previous) {
		return fmt.Errorf("%w: it pins things that the profile no longer asks for", ErrStale)
	}
	return r.checkSize(locked)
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
	r.archives = &imageArchives{blobs: r.Store, version: locked.RKE2.Version}
	if err := r.checkOwnSecrets(ctx, locked.RKE2.Version); err != nil {
		return nil, nil, nil, err
	}
	// The lists come first, because they clear the findings about operators that rendering raises.
	if err := r.imageLists(ctx, locked); err != nil {
		return nil, nil, nil, err
	}
	rendered, err := r.addons(ctx, locked)
	if err == nil {
		r.fileUses, err = r.imagesInFiles(ctx, locked.RKE2.Version)
	}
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
	return &resolver{Sources: sources, Options: options, profile: prof, pins: options.Previous.Pins(), answers: &image.Answers{}}, nil
}

func (r *resolver) platform(parent context.Context, version rke2.Version, arch rke2.Arch) (lock.Platform, error) {
	var platform lock.Platform
	group, ctx := errgroup.WithContext(parent)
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
	if err == nil {
		platform.Contents, err = r.contents(parent, arch, platform)
	}
	return platform, err
}

func (s Sources) warnf(format string, args ...any) {
	if s.Warnf != nil {
		s.Warnf(format, args...)
	}
}
