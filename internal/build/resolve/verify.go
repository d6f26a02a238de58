package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/build/publisher"
	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// signedImage is an image that a rule of images.verify applies to.
type signedImage struct {
	// Image has no Digest for an image in RKE2's archives, and no Blobs for that or for a disk's base.
	lock.Image
	rules []profile.VerifyRule
	// archived has the image's ID in RKE2's archives, for each architecture.
	archived map[rke2.Arch]store.Digest
}

// verifyImages checks the publishers' signatures, and pins them. It names every image that fails.
func (r *resolver) verifyImages(ctx context.Context, locked *lock.Lock) error {
	images, err := r.signedImages(ctx, locked)
	if err != nil || len(images) == 0 {
		return err
	}
	var authority *publisher.Authority
	isKeyless := func(rule profile.VerifyRule) bool { return rule.Key == nil }
	if slices.ContainsFunc(images, func(i signedImage) bool { return slices.ContainsFunc(i.rules, isKeyless) }) {
		if locked.TrustedRoot, authority, err = r.trustedRoot(ctx); err != nil {
			return err
		}
	}
	previous, refused := r.Previous.VerifiedByRef(), make([]error, len(images))
	locked.Verified = make([]lock.Verified, len(images))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookups)
	for i, one := range images {
		group.Go(func() (err error) {
			locked.Verified[i], err = r.verifyImage(ctx, one, previous[one.Ref], authority)
			if errors.Is(err, failure.Verification) {
				refused[i], err = err, nil
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), errors.Join(refused...))
}

// signedImages lists the images that rules apply to, by name: those of add-ons and lists, RKE2's own, and disks' bases.
func (r *resolver) signedImages(ctx context.Context, locked *lock.Lock) ([]signedImage, error) {
	rules := r.profile.Images.Verify
	if len(rules) == 0 {
		return nil, nil
	}
	all := map[string]signedImage{}
	for _, arch := range locked.Arches() {
		pinned := locked.Platforms[arch]
		if base := pinned.Base; base != nil && base.Image != "" {
			all[base.Image] = signedImage{Image: lock.Image{Ref: base.Image, Digest: cmp.Or(base.Index, base.Digest)}}
		}
		ids, err := r.archivedIDs(ctx, arch, pinned)
		if err != nil {
			return nil, err
		}
		for _, ref := range pinned.RKE2Images() {
			if all[ref].archived == nil {
				all[ref] = signedImage{Image: lock.Image{Ref: ref}, archived: map[rke2.Arch]store.Digest{}}
			}
			all[ref].archived[arch] = ids[ref]
		}
	}
	for _, used := range locked.Images {
		all[used.Ref] = signedImage{Image: used.Image, archived: all[used.Ref].archived}
	}

	var images []signedImage
	refs := slices.Sorted(maps.Keys(all))
	for _, ref := range refs {
		one := all[ref]
		for _, rule := range rules {
			if rule.Matches(ref) {
				one.rules = append(one.rules, rule)
			}
		}
		if one.rules != nil {
			images = append(images, one)
		}
	}
	// A mistyped pattern would otherwise let the images that it was meant for through unverified.
	var idle error
	for _, rule := range rules {
		if !slices.ContainsFunc(refs, rule.Names) {
			idle = errors.Join(idle, rule.At.Errorf("images.verify: %s matches no image, so it would verify nothing; correct or remove the rule, and without it `bundler images` lists the images", rule.Match))
		}
	}
	if idle != nil {
		return nil, failure.Input.Mark(idle)
	}
	return images, nil
}

// archivedIDs returns the IDs of the images in RKE2's archives. It reads an archive only if the lock lacks them.
func (r *resolver) archivedIDs(ctx context.Context, arch rke2.Arch, pinned lock.Platform) (map[string]store.Digest, error) {
	var all []lock.Contents
	for _, a := range scan.Archives(arch, pinned) {
		contents, ok := pinned.ContentsOf(arch, a.Input)
		if !ok && a.HasImages {
			var err error
			if contents, err = r.readContents(ctx, a); err != nil {
				return nil, err
			}
		}
		all = append(all, contents)
	}
	return lock.ImageIDs(all), nil
}

func (r *resolver) verifyImage(ctx context.Context, one signedImage, old lock.Verified, authority *publisher.Authority) (lock.Verified, error) {
	ref, err := imageref.Parse(one.Ref)
	if err != nil {
		return lock.Verified{}, err
	}
	if r.updating(PartImages) || !r.stillPins(ctx, one, ref, old.Digest) {
		old = lock.Verified{}
		if err := r.mayChange("a signature of the image %s", one.Ref); err != nil {
			return lock.Verified{}, err
		}
	}
	ref.Digest = cmp.Or(one.Digest, old.Digest)
	root, err := image.Root(ctx, r.forImages(), ref)
	if one.archived != nil && errors.Is(err, registry.ErrNotFound) {
		return lock.Verified{}, one.refuseArchived("its registry does not have it")
	} else if err != nil {
		return lock.Verified{}, fmt.Errorf("images.verify: %w", err)
	}
	ref.Digest = root.Digest

	verified := lock.Verified{Ref: one.Ref, Digest: root.Digest}
	check := publisher.Check{Ref: one.Ref, Root: root, Rules: one.rules, Authority: authority, Store: r.Store}
	verified.Signatures, err = check.Stored(old.Signatures)
	if errors.Is(err, publisher.ErrNotStored) || err != nil && !r.Locked {
		verified.Signatures, err = check.Published(ctx, r.Registries.Repository(ref, nil), old.Signatures)
	} else if err != nil {
		err = fmt.Errorf("%w\nthat is of the signatures which the lock pins; `%s` looks for others", err, r.LockCommand)
	}
	if err == nil {
		err = r.matchArchived(ctx, one, ref)
	}
	if err == nil && one.Blobs != nil && slices.ContainsFunc(one.rules, func(rule profile.VerifyRule) bool { return rule.AllPlatforms }) {
		verified.OtherPlatforms, err = image.OtherPlatforms(ctx, r.forImages(), ref, one.Image)
	}
	if err == nil && !slices.EqualFunc(verified.Signatures, old.Signatures, func(a, b lock.Signature) bool { return a.Manifest == b.Manifest }) {
		err = r.mayChange("the signatures that the image %s now needs and has", one.Ref)
	}
	return verified, err
}

// stillPins reports whether a digest that was verified before is still the image's. A new release of RKE2 may have
// another image under the same name.
func (r *resolver) stillPins(ctx context.Context, one signedImage, ref imageref.Reference, verified store.Digest) bool {
	if verified == "" || one.Digest != "" {
		return verified != "" && one.Digest == verified
	}
	ref.Digest = verified
	return r.Locked || r.matchArchived(ctx, one, ref) == nil
}

// matchArchived checks that RKE2's archives hold the image that was signed. They have lost its manifest, but not its
// config, which names the content of every layer.
func (r *resolver) matchArchived(ctx context.Context, one signedImage, signed imageref.Reference) error {
	for _, arch := range slices.Sorted(maps.Keys(one.archived)) {
		id, err := image.ID(ctx, r.forImages(), signed, arch)
		if err != nil {
			return fmt.Errorf("images.verify: %s: %w", one.Ref, err)
		}
		if id == "" || id != one.archived[arch] {
			return one.refuseArchived(fmt.Sprintf("for %s, what is signed as %s is another image", arch, signed.Digest))
		}
	}
	return nil
}

func (one signedImage) refuseArchived(why string) error {
	return failure.Verification.Mark(one.rules[0].At.Errorf("images.verify: %s comes in RKE2's archives, and %s; to go by the release's checksums alone, add it to the rule's except", one.Ref, why))
}
