package delta

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/bundlepatch"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// OfBundle is OfArtifact without the blobs that a node needs for next and did not keep from old. A node keeps only the
// files of its own architecture and role, and none of the archives that it unpacked.
func OfBundle(ctx context.Context, old, next *bundle.Bundle) (Base, error) {
	base, err := OfArtifact(ctx, old.Source, old.Root)
	if err != nil {
		return Base{}, err
	}
	platforms, err := next.Platforms(ctx)
	if err != nil {
		return Base{}, err
	}
	for _, platform := range platforms {
		if !slices.Contains(old.Arches(), platform.Arch) {
			continue
		}
		before, err := old.Platform(ctx, platform.Arch)
		if err != nil {
			return Base{}, err
		}
		for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
			base.dropUnkept(platform.Entries, role, keptOf(before.Entries, role))
		}
		base.dropRepacked(before.Entries, platform.Entries)
	}
	return base, nil
}

// taken reports whether a node takes the entry's content from the bundle. It writes its config.yaml itself.
func taken(entry bundle.Entry, role rke2.Role) bool {
	return entry.For(role) && entry.Path != rke2.ConfigFile
}

func keptOf(entries []bundle.Entry, role rke2.Role) map[store.Digest]bool {
	kept := map[store.Digest]bool{}
	for _, entry := range entries {
		if !taken(entry, role) {
			continue
		}
		kept[entry.Claim().Digest] = true
		for _, layer := range entry.Layers() {
			kept[layer] = kept[layer] || entry.Archive == ""
		}
	}
	return kept
}

func (b Base) dropUnkept(entries []bundle.Entry, role rke2.Role, kept map[store.Digest]bool) {
	for _, entry := range entries {
		if !taken(entry, role) || kept[entry.Claim().Digest] {
			continue
		}
		for _, layer := range entry.Layers() {
			if !kept[layer] {
				delete(b.held, layer)
			}
		}
	}
}

// dropRepacked removes each of RKE2's image archives that the new entries need as some other file. A node that took the
// archive from a patch holds its images, and not its bytes.
func (b Base) dropRepacked(before, after []bundle.Entry) {
	repackable := map[store.Digest]bool{}
	for _, entry := range before {
		if bundlepatch.CanRepack(entry) {
			repackable[entry.Digest] = true
		}
	}
	for _, entry := range after {
		if repackable[entry.Digest] && !bundlepatch.CanRepack(entry) {
			delete(b.held, entry.Digest)
		}
	}
}

// dropOtherArches removes the blobs that platform needs and that the old lock pins only for other architectures.
func (b Base) dropOtherArches(old *lock.Lock, platform *bundle.Platform) {
	pinned, built := old.Platforms[platform.Arch]
	if !built {
		return
	}
	own := *old
	// No node keeps the evidence, whose blobs may be those of another platform.
	own.Verified, own.TrustedRoot = nil, nil
	own.Platforms = map[rke2.Arch]lock.Platform{platform.Arch: pinned}
	kept := layersOf(&own)
	for _, layer := range platform.Layers {
		if layer.MediaType == bundle.PayloadType && !kept[layer.Digest] {
			delete(b.held, layer.Digest)
		}
	}
}

// dropOtherRoles removes the downloads that one role needs for entries and that only the other role received.
func (b Base) dropOtherRoles(delivered []lock.Delivery, entries []bundle.Entry) {
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		kept := map[store.Digest]bool{}
		for _, d := range delivered {
			kept[d.Digest] = kept[d.Digest] || d.Role == "" || d.Role == role
		}
		for _, entry := range entries {
			if has, listed := kept[entry.Digest]; listed && !has && entry.For(role) {
				delete(b.held, entry.Digest)
			}
		}
	}
}
