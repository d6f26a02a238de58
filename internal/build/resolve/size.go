package resolve

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

// forImages shares the registries' answers between checkSizeEarly and the stage that pins the images.
func (r *resolver) forImages() image.Sources {
	sources := r.Sources.forImages()
	sources.Answers = r.answers
	return sources
}

// checkSize fails if the lock, or the bundle that it describes, could not be read once it is written.
func (r *resolver) checkSize(locked *lock.Lock) error {
	if !r.NoBundle {
		if err := compose.CheckLayers(r.profile, locked); err != nil {
			return err
		}
	}
	text, err := locked.Encode()
	if len(text) > lock.MaxSize {
		return failure.Input.Errorf("the lock would take at least %s to list the layers of %d images, and the limit is %s; %s",
			bytesize.Size(int64(len(text))), len(locked.Images), bytesize.Size(lock.MaxSize), bundle.ShrinkRemedy)
	}
	return err
}

// checkSizeEarly runs checkSize before any large download, on the part of the lock that can be known by then. An image
// that cannot be pinned only makes that part smaller, and is left for a later stage to report.
func (r *resolver) checkSizeEarly(ctx context.Context, locked *lock.Lock, rendered []addon.Rendered) error {
	quiet := &resolver{Sources: r.Sources, Options: r.Options, profile: r.profile, pins: r.pins, answers: r.answers, survey: r.survey}
	draft := *locked
	quiet.Warnf, draft.Platforms = nil, map[rke2.Arch]lock.Platform{}
	selection, err := quiet.selectImages(rendered, nil)
	if err != nil {
		return err
	}
	needs := needsOf(selection.Wanted)
	for _, arch := range r.profile.Arch {
		needs = quiet.withoutReleased(ctx, &draft, arch, needs)
	}
	pinned, err := quiet.pinImages(ctx, needs)
	// A registry that asks for a wait ends the build here, and not after the large downloads.
	if status, ok := errors.AsType[*fetch.StatusError](err); ok && status.RetryAfter > 0 {
		return err
	}
	for i, pin := range pinned {
		if pin != nil {
			draft.Images = append(draft.Images, lock.UsedImage{Image: *pin, For: needs[i].lockedFor()})
		}
	}
	if err == nil && !slices.ContainsFunc(draft.Images, func(used lock.UsedImage) bool { return len(used.Lacks) > 0 }) {
		r.early = draft.PinnedImages()
	}
	return cmp.Or(ctx.Err(), r.checkSize(&draft))
}

// withoutReleased drops the images that RKE2's archives may hold. It copies the archives' kept pins to draft.
func (r *resolver) withoutReleased(ctx context.Context, draft *lock.Lock, arch rke2.Arch, needs []need) []need {
	var platform lock.Platform
	missing, err := r.keepAssets(draft.RKE2.Version, arch, &platform)
	if err != nil {
		return nil
	}
	draft.Platforms[arch] = platform
	released := map[string]bool{}
	for _, archive := range platform.ImageArchives {
		for _, ref := range archive.Images {
			released[ref] = true
		}
	}
	// Every image of a release is one of Rancher's, so most profiles need no list to tell.
	isRanchers := func(n need) bool { return strings.Contains(n.ref(), "/rancher/") }
	if len(missing) > 0 && slices.ContainsFunc(needs, isRanchers) && !r.addListed(ctx, draft.RKE2.Version, arch, missing, released) {
		needs = slices.DeleteFunc(needs, isRanchers)
	}
	return slices.DeleteFunc(needs, func(n need) bool { return released[n.ref()] })
}

// addListed adds the images of the sets to released, and reports whether the release has lists of them all.
func (r *resolver) addListed(ctx context.Context, version rke2.Version, arch rke2.Arch, sets []rke2.ImageSet, released map[string]bool) bool {
	if r.Locked {
		return false
	}
	_, sums, err := r.releaseChecksums(ctx, version, arch)
	if err != nil {
		return false
	}
	assets, err := imageAssets(version, arch, sets, sums)
	for _, asset := range assets {
		if asset.List == "" {
			return false
		}
		refs, err := r.readList(ctx, fetch.Item{URL: version.AssetURL(asset.List), Digest: sums[asset.List], MaxSize: maxChecksums})
		if err != nil {
			return false
		}
		for _, ref := range refs {
			released[ref] = true
		}
	}
	return err == nil
}
