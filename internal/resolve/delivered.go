package resolve

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/addon"
	"github.com/bundler/bundler/internal/archive"
	"github.com/bundler/bundler/internal/ctxio"
	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/lock"
	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/internal/rpm"
	"github.com/bundler/bundler/pkg/store"
)

// deliverAddons records the layer that each add-on's pins become. A delta leaves that layer out,
// so it is worked out in every build, and the lock changes rather than name one that the bundle lacks.
func (r *resolver) deliverAddons(locked *lock.Lock, files []addon.File) error {
	for _, wanted := range r.profile.Addons {
		i := slices.IndexFunc(locked.Addons, func(a lock.Addon) bool { return a.Name == wanted.Name })
		if i < 0 || wanted.HasLocalManifests() && !wanted.Absent {
			continue
		}
		previous := r.Previous.Addon(wanted.Name)
		// A pin of an older lock stays without the record, which a delta takes to mean that the whole chart was delivered.
		if previous.Delivered == nil && previous.SamePins(locked.Addons[i]) && !r.updating(wanted.Name) && !wanted.Absent {
			continue
		}
		parts := files[slices.IndexFunc(files, func(f addon.File) bool { return f.Name == wanted.Name+".yaml" })].Parts
		delivered := store.BlobOf(parts[len(parts)-1])
		if previous.Delivered == nil || *previous.Delivered != delivered {
			if err := r.mayChange("the add-on %s as this profile and this bundler deliver it", wanted.Name); err != nil {
				return err
			}
		}
		locked.Addons[i].Delivered = &delivered
	}
	return nil
}

// deliverFiles records what the profile takes from its downloads. A pin of an older lock stays without the record.
func (r *resolver) deliverFiles(ctx context.Context, arch rke2.Arch, pinned []lock.Input) ([]lock.Delivery, error) {
	previous := r.Previous.Platforms[arch]
	var deliveries []lock.Delivery
	for _, file := range r.profile.Files {
		if file.URL == "" {
			continue
		}
		address, member := file.Download(arch)
		input := pinned[slices.IndexFunc(pinned, func(in lock.Input) bool { return in.URL == address })]
		same := func(d lock.Delivery) bool { return d.From == input.Digest && d.Member == member && d.Role == file.Role }
		switch i := slices.IndexFunc(previous.Delivered, same); {
		case r.updating(All):
		case i >= 0:
			deliveries = append(deliveries, previous.Delivered[i])
			continue
		case !previous.Delivers(input) && slices.ContainsFunc(previous.Files, func(in lock.Input) bool { return in.Digest == input.Digest }):
			continue
		}
		if err := r.mayChange("what %s takes from %s", file.Path, address); err != nil {
			return nil, err
		}
		blob, err := r.member(ctx, input, member)
		if err != nil {
			return nil, fmt.Errorf("%s: files: %s: %w", file.At, file.Path, err)
		}
		deliveries = append(deliveries, lock.Delivery{From: input.Digest, Member: member, Role: file.Role, Blob: blob})
	}
	slices.SortFunc(deliveries, func(a, b lock.Delivery) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Member, b.Member), cmp.Compare(a.Role, b.Role))
	})
	return slices.Compact(deliveries), nil
}

// member identifies a file of an archive, or with no name the whole download.
func (r *resolver) member(ctx context.Context, input lock.Input, name string) (store.Blob, error) {
	if name == "" {
		return input.Blob(), nil
	}
	if _, err := r.Fetcher.Get(ctx, itemFor(input)); err != nil {
		return store.Blob{}, err
	}
	whole, err := r.Store.OpenVerified(ctx, input.Digest)
	if err != nil {
		return store.Blob{}, err
	}
	defer whole.Close()
	var hasher store.Hasher
	err = archive.Member(ctxio.Section(ctx, whole, input.Size), input.Name(), name, func(content io.Reader) error {
		_, err := io.Copy(&hasher, content)
		return err
	})
	if err != nil {
		return store.Blob{}, failure.Input.Errorf("%s: %w", input.URL, err)
	}
	return hasher.Blob(), nil
}

// keepPackages renews the record of the metadata, if the lock has one and that takes no download. Fetch checks it in any case.
func (r *resolver) keepPackages(old *lock.RPM, arch rke2.Arch) (*lock.RPM, error) {
	absent := func(pkg lock.Package) bool {
		_, stored := r.Store.Stat(pkg.Digest)
		return !stored
	}
	if old.Delivered == nil || slices.ContainsFunc(old.Packages, absent) {
		return old, nil
	}
	delivered, err := r.repodata(old.Packages)
	if err != nil || slices.Equal(delivered, old.Delivered) {
		return old, err
	}
	kept := *old
	kept.Delivered = delivered
	return &kept, r.mayChange("the metadata of the %s packages as this bundler writes it", arch)
}

func (s Sources) checkRepodata(locked *lock.Lock) error {
	for _, arch := range locked.Arches() {
		pinned := locked.Platforms[arch].RPM
		if pinned == nil || pinned.Delivered == nil {
			continue
		}
		delivered, err := s.repodata(pinned.Packages)
		if err != nil {
			return err
		}
		if !slices.Equal(delivered, pinned.Delivered) {
			return fmt.Errorf("%w: it does not pin the metadata of the %s packages as this bundler writes it; run `%s`", ErrStale, arch, s.LockCommand)
		}
	}
	return nil
}

// repodata identifies the metadata that a build writes for stored packages. The build checks their signatures.
func (s Sources) repodata(packages []lock.Package) ([]store.Blob, error) {
	headers := make([]rpm.Package, len(packages))
	for i, pkg := range packages {
		file, err := s.Store.Open(pkg.Digest)
		if err != nil {
			return nil, err
		}
		header, err := rpm.ReadHeader(file)
		_ = file.Close()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pkg.URL, err)
		}
		headers[i] = header.Stored(pkg.Blob())
	}
	files, err := rpm.Repodata(headers)
	var blobs []store.Blob
	for _, name := range slices.Sorted(maps.Keys(files)) {
		blobs = append(blobs, store.BlobOf(files[name]))
	}
	return blobs, err
}
