package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/build/repos"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
)

func (r *resolver) packages(ctx context.Context, version rke2.Version, arch rke2.Arch) (*lock.RPM, error) {
	wanted := r.profile.RPM
	if wanted == nil {
		return nil, nil
	}
	request, err := r.packageRequest(version)
	if err != nil {
		return nil, err
	}
	pinned := &lock.RPM{}
	if pinned.Request, err = digestOf(request); err != nil {
		return nil, err
	}
	if old := r.Previous.Platforms[arch].RPM; old != nil && old.Request == pinned.Request && !r.updating(PartRPM) {
		if err := r.checkKeptPackages(old, request.installed, arch); err != nil {
			return nil, err
		}
		return r.keepPackages(old, arch)
	}
	if err := r.mayChange("the packages that the rpm section asks for on %s", arch); err != nil {
		return nil, err
	}

	if err := r.pinKeys(ctx, pinned); err != nil {
		return nil, err
	}
	set, err := repos.For(wanted, version, arch, pinned, r.Store)
	if err != nil {
		return nil, err
	}
	catalogs, err := r.readCatalogs(ctx, set, arch)
	if err != nil {
		return nil, err
	}
	chosen, err := r.choosePackages(request, catalogs, r.fileLookup(ctx, catalogs), arch)
	if err != nil {
		return nil, err
	}
	catalogs[len(catalogs)-1].packages = request.local
	pinned.Present = chosen.present
	if pinned.Packages, err = r.pinPackages(ctx, set, catalogs, chosen); err != nil {
		return nil, err
	}
	for _, doubt := range r.doubts(pinned, request.installed, arch) {
		pinned.Confirmed = append(pinned.Confirmed, doubt.Name)
	}
	pinned.Delivered, err = r.repodata(pinned.Packages)
	return pinned, err
}

func (r *resolver) pinKeys(ctx context.Context, pinned *lock.RPM) error {
	if wanted := r.profile.RPM; wanted.RKE2Key == nil && !wanted.BesideTarball {
		key, err := r.pin(ctx, PartRPM, fetch.Item{URL: rke2.KeyURL, MaxSize: repos.MaxKeySize})
		if err != nil {
			return err
		}
		pinned.Key = &key
	}
	for _, repo := range r.profile.RPM.Repos {
		if repo.KeyURL == "" || slices.ContainsFunc(pinned.RepoKeys, func(key lock.Input) bool { return key.URL == repo.KeyURL }) {
			continue
		}
		key, err := r.pin(ctx, PartRPM, fetch.Item{URL: repo.KeyURL, MaxSize: repos.MaxKeySize})
		if err != nil {
			return err
		}
		pinned.RepoKeys = append(pinned.RepoKeys, key)
	}
	return nil
}

// pinPackages downloads the chosen packages, and verifies each with the keys of its own repository.
func (r *resolver) pinPackages(ctx context.Context, set repos.Set, catalogs []catalog, chosen choice) ([]lock.Package, error) {
	pins := make([]lock.Package, 0, len(chosen.roles))
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range catalogs {
		for _, pkg := range c.packages {
			roles, ok := chosen.roles[pkg]
			if !ok {
				continue
			}
			pins = append(pins, lock.Package{Name: pkg.Name, Version: pkg.EVR.String(), Arch: pkg.Arch, Repo: c.repo.Name, Roles: roles})
			pin := &pins[len(pins)-1]
			group.Go(func() (err error) {
				if pin.Input, err = r.pinPackage(ctx, c.repo, pkg); err == nil {
					_, err = set.Verify(*pin, r.Store)
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(pins, func(a, b lock.Package) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Arch, b.Arch))
	})
	return pins, nil
}

func (r *resolver) pinPackage(ctx context.Context, repo repos.Repo, pkg *rpm.Package) (lock.Input, error) {
	digest, isSHA256 := pkg.Checksum.Digest()
	if repo.Name == lock.LocalRepo {
		return lock.Input{URL: lock.LocalRepo + ":" + pkg.Location, Size: pkg.Size, Digest: digest}, nil
	}
	address, err := fileURL(repo, pkg.Base, pkg.Location)
	if err != nil {
		return lock.Input{}, err
	}
	input, err := r.pin(ctx, PartRPM, fetch.Item{URL: address, Digest: digest, Size: pkg.Size, Advice: notAsListed("list of packages")})
	if err != nil && pkg.Base != "" {
		return input, fmt.Errorf("the repository %q keeps its packages elsewhere, as its xml:base says: %w", repo.Name, err)
	}
	if err == nil && !isSHA256 {
		err = r.readStored(input, pkg.Checksum.Verify)
	}
	return input, err
}
