// Package diff says what differs between two bundles, locks or site files, and how much must be carried.
package diff

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Side is a bundle, a lock or a site file.
type Side struct {
	Source string       `json:"source"` // as the user named it
	Kind   string       `json:"kind"`   // bundle, lock or site
	Name   string       `json:"name,omitempty"`
	Digest store.Digest `json:"digest,omitempty"`
	Lock   store.Digest `json:"lock,omitempty"`
	Arches []rke2.Arch  `json:"arches,omitzero"`
	// Profile and Revision are those of a site file.
	Profile  string `json:"profile,omitempty"`
	Revision int    `json:"revision,omitempty"`

	site    *site.File // if set, the other fields are not
	pins    *lock.Lock
	bundle  *bundle.Bundle // nil for a lock
	configs map[rke2.Arch]*bundle.Config
	base    delta.Base
}

// OfLock returns the Side for a lock.
func OfLock(source string, pins *lock.Lock) (Side, error) {
	base, err := delta.OfPins(pins)
	if err != nil {
		return Side{}, fmt.Errorf("%s: %w", source, err)
	}
	return Side{Source: source, Kind: "lock", Lock: base.Lock, Arches: pins.Arches(), pins: pins, base: base}, nil
}

// OfBundle reads a bundle's manifests, configs and lock.
func OfBundle(ctx context.Context, source string, b *bundle.Bundle) (Side, error) {
	platforms, err := b.Platforms(ctx)
	if err != nil {
		return Side{}, err
	}
	s := Side{
		Source: source, Kind: "bundle", Name: platforms[0].Name, Digest: b.Root.Digest, Arches: slices.Sorted(slices.Values(b.Arches())),
		bundle: b, configs: map[rke2.Arch]*bundle.Config{},
	}
	for _, platform := range platforms {
		s.configs[platform.Arch] = &platform.Config
	}
	if s.pins, err = delta.LockOf(ctx, platforms[0]); err != nil {
		return Side{}, err
	}
	s.base, err = delta.OfArtifact(ctx, b.Source, b.Root)
	s.Lock = s.base.Lock
	return s, err
}

// config returns a bundle's config for what all architectures share.
func (s Side) config() *bundle.Config { return s.configs[s.Arches[0]] }

// Report is the result of Compare. Scripts rely on its JSON keys. A section that could not be compared is null.
type Report struct {
	Old Side `json:"old"`
	New Side `json:"new"`
	// Differs compares digests: the locks' if either side is a lock, and otherwise the sides' own.
	Differs   bool     `json:"differs"`
	Carry     Carry    `json:"carry"`
	Versions  []Change `json:"versions"`
	Settings  []Change `json:"settings"`
	Packages  []Change `json:"packages"`
	Charts    []Change `json:"charts"`
	Images    []Change `json:"images"`
	Downloads []Change `json:"downloads"`
	Files     []Change `json:"files"`
	Inventory []Change `json:"inventory"`
	// Values is present only for site files.
	Values []Change `json:"values,omitzero"`
	// Notes explain what could not be compared. They quote no text from either side, and so need no escaping.
	Notes []string `json:"notes"`

	shared []rke2.Arch
}

// Compare reports the differences between two sides. It reads only metadata, so either may be a delta.
func Compare(ctx context.Context, old, next Side) (*Report, error) {
	if old.site != nil || next.site != nil {
		return compareSites(old, next)
	}
	r := &Report{Old: old, New: next, Differs: old.Lock != next.Lock, Notes: []string{}}
	r.shared = slices.DeleteFunc(slices.Clone(next.Arches), func(arch rke2.Arch) bool { return !slices.Contains(old.Arches, arch) })
	r.Versions = append(r.compareOnce(release, olderRelease), slices.Concat(r.compareByArch(r.cniPlugins, olderVersion), r.compareByArch(operatingSystem, nil))...)
	r.Settings = r.compareOnce(r.settings, nil)
	r.Charts = r.compareOnce(charts, olderVersion)
	r.Packages = r.compareByArch(packages, olderPackage)
	r.Images = r.compareByArch(images, olderTag)
	r.Downloads = r.compareByArch(downloads, nil)

	if r.bundles() {
		r.Differs = old.Digest != next.Digest
		r.Files, r.Inventory = r.compareByArch(files, nil), r.compareOnce(bundleInventory, nil)
	} else {
		r.notef("A lock does not hold values, settings, the profile's own files and manifests, or the inventory. They are not compared, and may differ.")
	}
	switch {
	case len(r.shared) == 0:
		r.notef("The two have no architecture in common, so packages, images, downloads and files are not compared.")
	case len(r.shared) < max(len(old.Arches), len(next.Arches)):
		r.notef("Only the architectures that both have are compared. The bytes to carry cover all of the new ones.")
	}
	if n := r.unprovenImages(); n > 0 {
		r.notef("RKE2's own images are known by name only. Archives that changed hold %s under the same name as before, whose content may differ.", words.Count(n, "image"))
	}
	err := r.carry(ctx)
	return r, err
}

func (r *Report) bundles() bool { return r.Old.bundle != nil && r.New.bundle != nil }

func (r *Report) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
