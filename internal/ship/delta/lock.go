package delta

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

// OfPins returns the blobs that every bundle built with the lock holds, as far as the lock alone tells.
func OfPins(old *lock.Lock) (Base, error) {
	if what := withoutBlobs(old); what != "" {
		return Base{}, failure.Input.Errorf("the lock does not list the blobs of %s, so a pre-release bundler wrote it; name the bundle that was built with it in place of the lock", what)
	}
	encoded, err := old.Encode()
	if err != nil {
		return Base{}, err
	}
	own := store.BlobOf(encoded)
	base := Base{Lock: own.Digest, held: layersOf(old)}
	base.held[own.Digest] = true
	return base, nil
}

func layersOf(locked *lock.Lock) map[store.Digest]bool {
	layers := map[store.Digest]bool{}
	for _, blob := range locked.Layers() {
		layers[blob.Digest] = blob.Size > 0
	}
	return layers
}

// withoutBlobs names a pin that lacks the list of blobs which every supported bundler records, or returns "".
func withoutBlobs(locked *lock.Lock) string {
	for _, arch := range locked.Arches() {
		platform := locked.Platforms[arch]
		if platform.RPM != nil && platform.RPM.Delivered == nil {
			return "the packages' metadata"
		}
		for _, file := range platform.Files {
			if !platform.Delivers(file) {
				return "the download " + file.URL
			}
		}
		for _, image := range locked.Images {
			if image.Has(arch) && image.Blobs[arch] == nil {
				return "the image " + image.Ref
			}
		}
	}
	for _, addon := range locked.Addons {
		if addon.Chart != nil && addon.Delivered == nil {
			return "the add-on " + addon.Name
		}
	}
	return ""
}

// OfLock is OfPins without the blobs that a node needs for next and did not get from the old bundle.
func OfLock(ctx context.Context, old *lock.Lock, next *bundle.Bundle) (Base, error) {
	base, err := OfPins(old)
	if err != nil {
		return Base{}, err
	}
	platforms, err := next.Platforms(ctx)
	if err != nil {
		return Base{}, err
	}
	pins, err := LockOf(ctx, platforms[0])
	if err != nil {
		return Base{}, err
	}
	for _, platform := range platforms {
		base.dropOtherArches(old, platform)
		base.dropOtherRoles(old.Platforms[platform.Arch].Delivered, platform.Entries)
	}
	for _, addon := range old.Addons {
		if now := pins.Addon(addon.Name); addon.Delivered == nil && !now.Absent && addon.SamePins(now) {
			base.Unlisted = append(base.Unlisted, "the add-on "+addon.Name)
		}
	}
	slices.Sort(base.Unlisted)
	return base, nil
}

// LockOf reads the lock that a bundle was built with.
func LockOf(ctx context.Context, platform *bundle.Platform) (*lock.Lock, error) {
	data, err := platform.Document(ctx, bundle.LockType)
	if err != nil {
		return nil, err
	}
	locked, err := lock.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, failure.Input.Mark(fmt.Errorf("the bundle's lock is not one that this bundler reads (%w); use the bundler that built it, or a newer one", err))
	}
	return locked, nil
}
