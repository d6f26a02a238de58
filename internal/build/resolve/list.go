package resolve

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

// Listing is every image of a profile, and those that were left out.
type Listing struct {
	Images []addon.Use
	// Absent lists the guessed images that their registry does not have.
	Excluded, TestOnly, Absent []addon.Use
	// Sites has the names of the sites that use each image of an add-on or of the network.
	Sites map[string][]string
}

// List returns the images that a build would include, and why. It uses the lock's pins where they still apply, and
// downloads charts and RKE2's image lists but no image.
func List(ctx context.Context, prof *profile.Profile, options Options, sources Sources) (Listing, error) {
	r, locked, rendered, err := prepare(ctx, prof, options, sources, nil)
	if err != nil {
		return Listing{}, err
	}
	if _, err := r.check(locked, rendered); err != nil {
		r.warnf("a build will fail, since %v", err)
	}
	var listing Listing
	for _, arch := range prof.Arch {
		released, err := r.releasedImages(ctx, locked, arch)
		if err != nil {
			return Listing{}, err
		}
		listing.Images = append(listing.Images, released...)
	}
	tuned, err := r.tunedImages(ctx, locked, rendered)
	if err != nil {
		return Listing{}, err
	}
	selection, err := r.selectImages(rendered, tuned)
	if err != nil {
		return Listing{}, err
	}
	needs := needsOf(selection.Wanted)
	for i, absent := range r.confirm(ctx, needs, listing.Images) {
		if absent && needs[i].guessed() {
			listing.Absent = append(listing.Absent, needs[i]...)
			continue
		}
		for _, use := range needs[i] {
			use.Missing = absent
			listing.Images = append(listing.Images, use)
		}
	}
	listing.Images, listing.Excluded, listing.TestOnly = addon.Sorted(listing.Images), selection.Excluded, selection.TestOnly
	if r.survey != nil {
		listing.Sites = map[string][]string{}
		for _, n := range needsOf(addon.Sorted(slices.Concat(selection.Wanted, selection.Excluded))) {
			listing.Sites[n.ref()] = r.survey.Users(n.ref())
		}
	}
	return listing, ctx.Err()
}

// releasedImages lists RKE2's images from the previous lock, or else from the release. It copies kept pins to locked.
func (r *resolver) releasedImages(ctx context.Context, locked *lock.Lock, arch rke2.Arch) ([]addon.Use, error) {
	var platform lock.Platform
	version := locked.RKE2.Version
	missing, err := r.keepAssets(version, arch, &platform)
	if err != nil {
		return nil, err
	}
	locked.Platforms[arch] = platform
	var uses []addon.Use
	add := func(archive string, refs []string) {
		stem, _, _ := strings.Cut(archive, ".linux-")
		for _, ref := range refs {
			uses = append(uses, addon.Use{Ref: ref, Source: addon.SourceRKE2, FoundAt: stem})
		}
	}
	for _, pinned := range platform.ImageArchives {
		add(pinned.Name(), pinned.Images)
	}
	if len(missing) == 0 {
		return uses, nil
	}
	checksums, sums, err := r.releaseChecksums(ctx, version, arch)
	if err != nil {
		return nil, err
	}
	assets, err := imageAssets(version, arch, missing, sums)
	for _, asset := range assets {
		if asset.List == "" {
			r.warnf("the images of %s are not listed, since the release has no list of them; `%s` reads the archive itself", asset.Name, r.LockCommand)
			continue
		}
		refs, err := r.readList(ctx, fetch.Item{URL: version.AssetURL(asset.List), Digest: sums[asset.List], MaxSize: maxChecksums, Advice: r.notAsReleased(checksums)})
		if err != nil {
			return nil, err
		}
		add(asset.Name, refs)
	}
	return uses, err
}

func (r *resolver) readList(ctx context.Context, item fetch.Item) ([]string, error) {
	data, err := r.readSmall(ctx, item)
	if err != nil {
		return nil, err
	}
	refs := strings.Fields(string(data))
	for i, text := range refs {
		ref, err := imageref.Parse(text)
		if err != nil {
			return nil, failure.Verification.Errorf("%s: %w", path.Base(item.URL), err)
		}
		refs[i] = ref.String()
	}
	return refs, nil
}

// tunedImages lists the images that the user's values add to RKE2's charts, rendering those only if they are cached.
func (r *resolver) tunedImages(ctx context.Context, locked *lock.Lock, rendered []addon.Rendered) ([]addon.Use, error) {
	tunings, err := addon.Tunings(r.profile, locked.RKE2.Version, rendered)
	if err != nil || len(tunings) == 0 && (r.survey == nil || !r.survey.TunesPackaged()) {
		return nil, err
	}
	var files map[string][]byte
	if core := locked.Platforms[r.profile.Arch[0]].Core(); core.Digest == "" {
		r.warnf("your values for RKE2's own charts were only searched, not rendered; list again after `%s`", r.LockCommand)
	} else if _, cached := r.Store.Stat(core.Digest); !cached {
		r.warnf("your values for RKE2's own charts were only searched, not rendered; list again after a build")
	} else if files, err = r.chartFiles(ctx, core); err != nil {
		return nil, err
	}
	packaged, err := addon.RenderPackaged(ctx, r.profile, locked.RKE2.Version, files, tunings)
	r.warnAll(packaged.Warnings)
	if err == nil && r.survey != nil {
		err = r.survey.RenderPackaged(ctx, files, packaged)
	}
	return packaged.Tuned, err
}
