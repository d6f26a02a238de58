package delta

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/store"
)

// OfPins names what every bundle built with the lock holds, as far as the lock alone tells.
func OfPins(old *lock.Lock) (Base, error) {
	encoded, err := old.Encode()
	if err != nil {
		return Base{}, err
	}
	own := store.BlobOf(encoded)
	base := Base{Lock: own.Digest, held: map[store.Digest]bool{own.Digest: true}}
	base.addPins(old)
	return base, nil
}

func (b Base) addPins(old *lock.Lock) {
	b.add(old.Layers()...)
	for _, platform := range old.Platforms {
		for _, file := range platform.Files {
			if !mayBeArchive(file) {
				b.add(file.Blob())
			}
		}
	}
}

// mayBeArchive reports whether a profile could have taken a member of the download in place of the whole.
func mayBeArchive(file lock.Input) bool {
	const tarBlock = 512
	suffixes := []string{".zip", ".tar", ".gz", ".tgz", ".zst", ".tzst", ".xz", ".txz", ".bz2", ".tbz"}
	return file.Size%tarBlock == 0 || slices.Contains(suffixes, strings.ToLower(path.Ext(file.Name())))
}

// OfLock is OfPins, and what next can tell about the pins of an older lock, which lists no blobs.
// Only for those does it read payloads: images' manifests and charts, where next has them.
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
		base.dropForeign(old, platform)
		base.dropOtherRoles(old.Platforms[platform.Arch].Delivered, platform.Entries)
	}
	o := older{base: &base, old: old, next: pins, source: next.Source}
	for _, platform := range platforms {
		if err := o.compare(ctx, platform); err != nil {
			return Base{}, err
		}
	}
	slices.Sort(base.Unlisted)
	base.Unlisted = slices.Compact(base.Unlisted)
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
