package resolve

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// deliverAddons records in the lock the layers that each add-on becomes in the bundle. A delta omits the layers that
// its base's lock lists, so they are computed in every build and must never be out of date.
func (r *resolver) deliverAddons(locked *lock.Lock, addons []addon.Addon, files []addon.File) error {
	for _, a := range addons {
		i := slices.IndexFunc(locked.Addons, func(pinned lock.Addon) bool { return pinned.Name == a.Name })
		if i < 0 || a.HasLocalManifests() && !a.Absent {
			continue
		}
		pinned, previous := &locked.Addons[i], r.Previous.Addon(a.Name)
		// An add-on that has lost its local manifests keeps its entry as it is, so that a locked build still passes.
		if a.Chart == nil && !a.Absent && previous.Delivered == nil && slices.Equal(previous.Manifests, pinned.Manifests) && !r.updating(a.Name) {
			continue
		}
		pinned.LiftedCRDs, pinned.Delivered = a.LiftsCRDs(), lastPart(files, a.Name+".yaml")
		if a.LiftsCRDs() {
			pinned.DeliveredCRDs = lastPart(files, addon.CRDFile(a.Name))
		}
		if r.Locked && (!sameBlob(previous.Delivered, pinned.Delivered) || !sameBlob(previous.DeliveredCRDs, pinned.DeliveredCRDs)) {
			return fmt.Errorf("%w: the manifest generated for the add-on %s is not the one that it pins, because the profile or bundler's version has changed", ErrStale, a.Name)
		}
	}
	return nil
}

// lastPart identifies the named file's last part, which is the one built from the pins. It is nil for a missing file.
func lastPart(files []addon.File, name string) *store.Blob {
	i := slices.IndexFunc(files, func(f addon.File) bool { return f.Name == name })
	if i < 0 {
		return nil
	}
	blob := store.BlobOf(files[i].Parts[len(files[i].Parts)-1])
	return &blob
}

func sameBlob(a, b *store.Blob) bool { return a == b || a != nil && b != nil && *a == *b }

// deliverFiles records the layer that each entry of files takes from its download.
func (r *resolver) deliverFiles(ctx context.Context, arch rke2.Arch, pinned []lock.Input) ([]lock.Delivery, error) {
	previous := r.Previous.Platforms[arch].Delivered
	var deliveries []lock.Delivery
	for _, file := range r.profile.Files {
		if file.URL == "" {
			continue
		}
		address, member := file.Download(arch)
		input := inputAt(pinned, address)
		same := func(d lock.Delivery) bool { return d.From == input.Digest && d.Member == member && d.Role == file.Role }
		if i := slices.IndexFunc(previous, same); i >= 0 && !r.updating(All) {
			deliveries = append(deliveries, previous[i])
			continue
		}
		if err := r.mayChange("what %s takes from %s", file.Path, address); err != nil {
			return nil, err
		}
		blob, err := r.member(ctx, input, member)
		if err != nil {
			return nil, file.At.Errorf("files: %s: %w", file.Path, err)
		}
		deliveries = append(deliveries, lock.Delivery{From: input.Digest, Member: member, Role: file.Role, Blob: blob})
	}
	slices.SortFunc(deliveries, func(a, b lock.Delivery) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Member, b.Member), cmp.Compare(a.Role, b.Role))
	})
	return slices.Compact(deliveries), nil
}

// member hashes one file of a downloaded archive. An empty name stands for the whole download.
func (r *resolver) member(ctx context.Context, input lock.Input, name string) (store.Blob, error) {
	if name == "" {
		return input.Blob(), nil
	}
	var hasher store.Hasher
	err := r.readDownload(ctx, input, name, func(content io.Reader) error {
		_, err := io.Copy(&hasher, content)
		return err
	})
	return hasher.Blob(), err
}

// readDownload passes read one file of a pinned archive or, for an empty name, the whole download.
func (r *resolver) readDownload(ctx context.Context, input lock.Input, name string, read func(io.Reader) error) error {
	if _, err := r.Fetcher.Get(ctx, fileItem(input)); err != nil {
		return err
	}
	whole, err := r.Store.OpenVerified(ctx, input.Digest)
	if err != nil {
		return err
	}
	defer whole.Close()
	content := stream.Section(ctx, whole, input.Size)
	if name == "" {
		err = read(content)
	} else {
		err = archive.Member(content, input.Name(), name, read)
	}
	if err != nil {
		return failure.Input.Errorf("%s: %w", input.URL, err)
	}
	return nil
}

// keepPackages keeps the pinned packages. If all of them are cached, it also updates the digests of the repository
// metadata that is generated from them. Otherwise Fetch compares those digests after the download.
func (r *resolver) keepPackages(old *lock.RPM, arch rke2.Arch) (*lock.RPM, error) {
	absent := func(pkg lock.Package) bool {
		_, stored := r.Store.Stat(pkg.Digest)
		return !stored
	}
	if slices.ContainsFunc(old.Packages, absent) {
		return old, nil
	}
	delivered, err := r.repodata(old.Packages)
	if err != nil || slices.Equal(delivered, old.Delivered) {
		return old, err
	}
	kept := *old
	kept.Delivered = delivered
	return &kept, r.mayChange("the metadata of the %s packages in the form that this version of bundler generates", arch)
}

func (s Sources) checkRepodata(locked *lock.Lock) error {
	for _, arch := range locked.Arches() {
		pinned := locked.Platforms[arch].RPM
		if pinned == nil {
			continue
		}
		delivered, err := s.repodata(pinned.Packages)
		if err != nil {
			return err
		}
		if !slices.Equal(delivered, pinned.Delivered) {
			return fmt.Errorf("%w: it does not pin the metadata of the %s packages in the form that this version of bundler generates; run `%s`", ErrStale, arch, s.LockCommand)
		}
	}
	return nil
}

// repodata hashes the repository metadata that compose will generate for the packages. It verifies no signature.
func (s Sources) repodata(packages []lock.Package) ([]store.Blob, error) {
	headers := make([]rpm.Package, len(packages))
	for i, pkg := range packages {
		err := s.readStored(pkg.Input, func(file io.Reader) error {
			header, err := rpm.ReadHeader(file)
			headers[i] = header.Stored(pkg.Blob())
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	files, err := rpm.Repodata(headers)
	var blobs []store.Blob
	for _, name := range slices.Sorted(maps.Keys(files)) {
		blobs = append(blobs, store.BlobOf(files[name]))
	}
	return blobs, err
}
