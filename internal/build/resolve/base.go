package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func namedBase(prof *profile.Profile, arch rke2.Arch) (base profile.Base, named bool) {
	if prof.OS != nil {
		base, named = prof.OS.Base[arch]
	}
	return base, named
}

func wantedBase(prof *profile.Profile, arch rke2.Arch) (profile.Base, error) {
	if base, named := namedBase(prof, arch); named {
		return base, nil
	}
	return profile.Base{}, failure.Input.Errorf("%s: a disk needs an operating system for %s; set os.base to a root filesystem tar, an OCI layout or an image; `make base` or scripts/base.sh builds one from Debian", prof.Path, arch)
}

// checkBases verifies, before any download, that each architecture has a base and that local bases exist.
func checkBases(prof *profile.Profile) error {
	for _, arch := range prof.Arch {
		wanted, err := wantedBase(prof, arch)
		if err != nil {
			return err
		}
		if wanted.Local == nil {
			continue
		}
		if _, err := os.Stat(wanted.Local.Host); errors.Is(err, fs.ErrNotExist) {
			return wanted.At.Errorf("os.base: %w", noSuchBase(*wanted.Local))
		}
	}
	return nil
}

func noSuchBase(local profile.Path) error {
	return failure.Input.Errorf("there is no %s; a path is relative to the file that names it, and an image needs its tag", local.Host)
}

// base pins the disk's base without reading any layer. It returns nil if there is nothing to pin.
func (r *resolver) base(ctx context.Context, arch rke2.Arch) (*lock.Base, error) {
	wanted, named := namedBase(r.profile, arch)
	old := r.Previous.Platforms[arch].Base
	if !named || old == nil && r.Locked && !r.Disk {
		return nil, nil
	}
	var pin *lock.Base
	var err error
	if wanted.Local != nil {
		pin, err = r.localBase(ctx, *wanted.Local, arch, old)
	} else {
		pin, err = r.imageBase(ctx, wanted.Image, arch, old)
	}
	if err != nil && !errors.Is(err, ErrStale) {
		err = wanted.At.Errorf("os.base: %w", err)
	}
	return pin, err
}

// localBase pins a tar or an OCI layout, and pins it again when it changes. It may be missing if no disk is built.
func (r *resolver) localBase(ctx context.Context, local profile.Path, arch rke2.Arch, old *lock.Base) (*lock.Base, error) {
	if old != nil && cmp.Or(old.Tar, old.Layout) != local.Name {
		old = nil
	}
	var pin *lock.Base
	info, err := os.Stat(local.Host)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && !r.Disk && !slices.Contains(r.Update, PartOS):
		return old, nil
	case absent:
		return nil, noSuchBase(local)
	case err != nil:
		return nil, failure.Input.Mark(err)
	case info.IsDir():
		pin = &lock.Base{Layout: local.Name}
		pin.Digest, _, err = layoutImage(local.Host, arch)
	default:
		pin, err = r.pinTar(ctx, local, old)
	}
	if err != nil || old != nil && old.Digest == pin.Digest {
		return pin, err
	}
	if err := r.mayChange("the base %s as it is now (%s)", local.Host, pin.Digest.Short()); err != nil {
		return nil, err
	}
	if old != nil && !r.updating(PartOS) {
		r.warnf("the base %s has changed since it was locked (%s, now %s), and is pinned afresh", local.Host, old.Digest.Short(), pin.Digest.Short())
	}
	return pin, nil
}

func layoutImage(dir string, arch rke2.Arch) (store.Digest, []oci.Descriptor, error) {
	if _, err := oci.OpenLayout(dir); errors.Is(err, fs.ErrNotExist) {
		return "", nil, failure.Input.Errorf("%s is a directory, but not an OCI layout; pack a root filesystem with tar -C DIRECTORY -c .", dir)
	} else if err != nil {
		return "", nil, err
	}
	manifest, layers, err := image.InLayout(func(name string) ([]byte, error) {
		name = filepath.Join(dir, name)
		if info, err := os.Stat(name); err == nil && (!info.Mode().IsRegular() || info.Size() > oci.MaxManifestSize) {
			return nil, fmt.Errorf("%s is not a file of at most %d MiB; export the image again", name, oci.MaxManifestSize>>20)
		}
		return os.ReadFile(name)
	}, arch)
	if err != nil {
		return "", nil, failure.Input.Mark(fmt.Errorf("%s: %w", dir, err))
	}
	return manifest, layers, nil
}

func (r *resolver) imageBase(ctx context.Context, name string, arch rke2.Arch, old *lock.Base) (*lock.Base, error) {
	if old != nil && old.Image == name && !r.updating(PartOS) {
		return old, nil
	}
	pinned, err := image.Pin(ctx, r.forImages(), name, []rke2.Arch{arch}, nil, r.mayPin)
	switch {
	case errors.Is(err, registry.ErrNotFound):
		return nil, fmt.Errorf("%w; correct the reference, or start with ./ to name a file or directory", err)
	case err != nil:
		return nil, err
	case !pinned.Has(arch):
		return nil, failure.Input.Errorf("%s is not built for %s; give one base for each architecture: {amd64: ..., arm64: ...}", name, arch)
	}
	pin := &lock.Base{Image: name, Digest: pinned.Manifests[arch]}
	if pinned.Digest != pin.Digest {
		pin.Index = pinned.Digest
	}
	return pin, nil
}

// OpenBase downloads and flattens the base of arch, and verifies it against the lock. The caller closes the result once
// the disk is written.
func OpenBase(ctx context.Context, prof *profile.Profile, locked *lock.Lock, arch rke2.Arch, sources Sources, spool *fstree.Spool) (*osbase.Base, error) {
	wanted, err := wantedBase(prof, arch)
	if err != nil {
		return nil, err
	}
	src := osbase.Source{Name: wanted.String()}
	switch pin := locked.Platforms[arch].Base; {
	case pin == nil || pin.Image != wanted.Image:
		return nil, fmt.Errorf("%w: it does not pin the base %s; run `%s`", ErrStale, wanted, sources.LockCommand)
	case pin.Image != "":
		src.Layers, err = sources.imageLayers(ctx, pin, arch)
	case pin.Layout != "":
		src.Layers, err = layoutLayers(ctx, wanted.Local.Host, pin, arch)
	default:
		src.Tar, err = pinnedTar(ctx, wanted.Local.Host, pin)
	}
	// An image's layers are requested by digest, so pinning it again would not mend a mismatch.
	if _, changed := errors.AsType[*store.MismatchError](err); changed && wanted.Image == "" {
		err = fmt.Errorf("%w; %s", err, sources.notAsLocked(PartOS))
	}
	if err != nil {
		return nil, fmt.Errorf("the base %s: %w", wanted, err)
	}
	return osbase.Open(ctx, src, arch, spool)
}

func pinnedTar(ctx context.Context, path string, pin *lock.Base) (*osbase.Tar, error) {
	tar, err := osbase.OpenTar(path)
	if err != nil || tar.Stamp() == pin.Stamp {
		return tar, err
	}
	blob, err := tar.Hash(ctx)
	if want := (store.Blob{Digest: pin.Digest, Size: pin.Size}); err == nil && blob != want {
		err = &store.MismatchError{Want: want, Got: blob}
	}
	if err != nil {
		return nil, errors.Join(err, tar.Close())
	}
	return tar, nil
}

func layoutLayers(ctx context.Context, dir string, pin *lock.Base, arch rke2.Arch) ([]fstree.Opener, error) {
	manifest, layers, err := layoutImage(dir, arch)
	if err != nil {
		return nil, err
	}
	if manifest != pin.Digest {
		return nil, &store.MismatchError{Want: store.Blob{Digest: pin.Digest}, Got: store.Blob{Digest: manifest}}
	}
	layout, err := oci.OpenLayout(dir)
	var openers []fstree.Opener
	for _, layer := range layers {
		openers = append(openers, func() (io.ReadCloser, error) { return oci.OpenRequired(ctx, layout, layer) })
	}
	return openers, err
}

func (s Sources) imageLayers(ctx context.Context, pin *lock.Base, arch rke2.Arch) ([]fstree.Opener, error) {
	pinned := lock.Image{Ref: pin.Image, Digest: cmp.Or(pin.Index, pin.Digest), Manifests: map[rke2.Arch]store.Digest{arch: pin.Digest}}
	layers, err := image.Layers(ctx, s.forImages(), pinned, arch)
	var openers []fstree.Opener
	for _, layer := range layers {
		openers = append(openers, func() (io.ReadCloser, error) { return s.Store.OpenVerified(ctx, layer.Digest) })
	}
	return openers, err
}
