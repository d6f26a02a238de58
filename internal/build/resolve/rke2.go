package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

func (r *resolver) release(ctx context.Context) (lock.RKE2, error) {
	wanted, old := r.profile.RKE2, r.Previous.RKE2
	if wanted.Channel == "" {
		if wanted.Version != old.Version {
			return lock.RKE2{Version: wanted.Version}, r.mayChange("RKE2 %s", wanted.Version)
		}
		return lock.RKE2{Version: wanted.Version}, nil
	}
	if wanted.Channel == old.Channel && !r.updating(PartRKE2) {
		return old, nil
	}
	if err := r.mayChange("the RKE2 channel %s", wanted.Channel); err != nil {
		return lock.RKE2{}, err
	}
	version, err := LookUpChannel(ctx, r.Fetcher, wanted.Channel)
	if errors.Is(err, errNoRelease) {
		err = fmt.Errorf("%w; give rke2.version in full", err)
	}
	return lock.RKE2{Channel: wanted.Channel, Version: version}, err
}

var errNoRelease = failure.Network.Errorf("did not name a release")

// LookUpChannel returns the release that a channel stands for today.
func LookUpChannel(ctx context.Context, fetcher *fetch.Fetcher, channel rke2.Channel) (rke2.Version, error) {
	location, err := fetcher.Redirect(ctx, channel.URL())
	if err != nil {
		return rke2.Version{}, fmt.Errorf("looking up the RKE2 channel %s: %w", channel, err)
	}
	if address, err := url.Parse(location); err == nil {
		location = path.Base(address.Path)
	}
	version, err := rke2.ParseVersion(location)
	if err != nil || version.Release == 0 {
		return rke2.Version{}, fmt.Errorf("%s %w", channel.URL(), errNoRelease)
	}
	return version, nil
}

// assets pins the release's tarball and image archives into platform.
func (r *resolver) assets(ctx context.Context, version rke2.Version, arch rke2.Arch, platform *lock.Platform) error {
	missing, err := r.keepAssets(version, arch, platform)
	if err != nil {
		return err
	}
	needsTarball := r.profile.RKE2.Install == rke2.Tarball && platform.Tarball == nil
	if len(missing) == 0 && !needsTarball {
		return nil
	}
	what := fmt.Sprintf("the %s images of RKE2 %s for %s", words.Either(missing), version, arch)
	if needsTarball {
		what = version.AssetURL(rke2.TarballAsset(arch))
	}
	if err := r.mayPin(what); err != nil {
		return err
	}

	var sums fetch.Checksums
	if platform.Checksums, sums, err = r.releaseChecksums(ctx, version, arch); err != nil {
		return err
	}
	assets, err := imageAssets(version, arch, missing, sums)
	if err != nil {
		return err
	}
	advice := r.notAsReleased(platform.Checksums)
	pin := func(ctx context.Context, name string) (lock.Input, error) {
		if sums[name] == "" {
			return lock.Input{}, failure.Verification.Errorf("%s has no line for %s", platform.Checksums.URL, name)
		}
		return r.pin(ctx, PartRKE2, fetch.Item{Name: name, URL: version.AssetURL(name), Digest: sums[name], Advice: advice})
	}

	group, ctx := errgroup.WithContext(ctx)
	archives := make([]lock.ImageArchive, len(assets))
	for i, asset := range assets {
		group.Go(func() error {
			input, err := r.archives.scanDuring(ctx, asset.Name, sums[asset.Name], func() (lock.Input, error) { return pin(ctx, asset.Name) })
			if err == nil {
				archives[i], err = r.scan(ctx, version, arch, asset, input)
			}
			return err
		})
	}
	if needsTarball {
		group.Go(func() error {
			input, err := pin(ctx, rke2.TarballAsset(arch))
			platform.Tarball = &input
			if err == nil {
				_, err = scan.Archive{Input: input, Arch: arch}.Scan(ctx, r.Store)
			}
			return err
		})
	}
	// The images start last, so that the archives, which must also be scanned, are first in the queue for downloads.
	r.Prefetch.start(r.Sources.forImages(), r.early)
	if err := group.Wait(); err != nil {
		return err
	}
	platform.ImageArchives = append(platform.ImageArchives, archives...)
	slices.SortFunc(platform.ImageArchives, func(a, b lock.ImageArchive) int { return cmp.Compare(a.URL, b.URL) })
	return nil
}

// keepAssets copies the previous pins that still apply into platform, and returns the image sets that remain unpinned.
func (r *resolver) keepAssets(version rke2.Version, arch rke2.Arch, platform *lock.Platform) ([]rke2.ImageSet, error) {
	missing, err := version.ImageSets(r.profile.ServerConfig(version))
	if err != nil {
		return nil, failure.Input.Errorf("%s: rke2.config: %w", r.profile.Path, err)
	}
	if r.updating(PartRKE2) || r.Previous.RKE2.Version != version {
		return missing, nil
	}
	old := r.Previous.Platforms[arch]
	platform.Checksums = old.Checksums
	if r.profile.RKE2.Install == rke2.Tarball {
		platform.Tarball = old.Tarball
	}
	for _, pinned := range old.ImageArchives {
		remaining := slices.DeleteFunc(slices.Clone(missing), func(set rke2.ImageSet) bool { return slices.Contains(pinned.Sets, set) })
		if len(pinned.Sets) > 0 && len(remaining) == len(missing)-len(pinned.Sets) {
			platform.ImageArchives, missing = append(platform.ImageArchives, pinned), remaining
		}
	}
	return missing, nil
}

func (r *resolver) releaseChecksums(ctx context.Context, version rke2.Version, arch rke2.Arch) (lock.Input, fetch.Checksums, error) {
	input, err := r.pin(ctx, PartRKE2, fetch.Item{URL: version.AssetURL(rke2.ChecksumsAsset(arch)), MaxSize: maxChecksums})
	if errors.Is(err, fetch.ErrNotFound) {
		err = fmt.Errorf("RKE2 %s is not released for %s, or the mirror lacks it; check rke2.version and rke2.release: %w", version, arch, err)
	}
	if err != nil {
		return lock.Input{}, nil, err
	}
	sums, err := r.checksums(input)
	return input, sums, err
}

func imageAssets(version rke2.Version, arch rke2.Arch, sets []rke2.ImageSet, sums fetch.Checksums) ([]rke2.ImageAsset, error) {
	assets, err := rke2.ImageAssets(sets, arch, func(name string) bool { return sums[name] != "" })
	if err != nil {
		return nil, failure.Input.Errorf("RKE2 %s cannot serve this profile: %w; choose another release or change the setting", version, err)
	}
	return assets, nil
}

// scan lists and checks the images in an archive, so that builds from the lock need not read it.
func (r *resolver) scan(ctx context.Context, version rke2.Version, arch rke2.Arch, asset rke2.ImageAsset, input lock.Input) (lock.ImageArchive, error) {
	scanned, err := r.archives.images(ctx, input)
	if err != nil {
		return lock.ImageArchive{}, err
	}

	pinned := lock.ImageArchive{Sets: asset.Sets, Input: input, Images: []string{}}
	for _, image := range scanned.Images {
		for _, tag := range image.RepoTags {
			ref, err := imageref.Parse(tag)
			if err != nil {
				return lock.ImageArchive{}, failure.Verification.Errorf("%s: manifest.json: %w", input.URL, err)
			}
			if image.Misspelt != "" && ref.String() == version.RuntimeImage() {
				return lock.ImageArchive{}, failure.Verification.Errorf("%s has no member named exactly %.100q, so RKE2 would not find its runtime image; use upstream's archive, or pack it without \"./\" before the names", input.URL, image.Misspelt)
			}
			pinned.Images = append(pinned.Images, ref.String())
		}
	}
	slices.Sort(pinned.Images)
	pinned.Images = slices.Compact(pinned.Images)
	if slices.Contains(asset.Sets, rke2.Core) && !slices.Contains(pinned.Images, version.RuntimeImage()) {
		return lock.ImageArchive{}, failure.Verification.Errorf("%s does not hold %s, without which RKE2 %s cannot start; the mirror may have mixed up releases", input.URL, version.RuntimeImage(), version)
	}
	scan.Archive{Input: input, Arch: arch}.Remember(r.Store, scanned)
	return pinned, nil
}
