package resolve

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/lock"
	"github.com/bundler/bundler/internal/repos"
	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/internal/rpm"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

// candidate is a package that a repository offers.
type candidate struct {
	rpm.Package
	repo *repos.Repo
}

func (r *resolver) packages(ctx context.Context, version rke2.Version, arch rke2.Arch) (*lock.RPM, error) {
	wanted := r.profile.RPM
	if wanted == nil {
		return nil, nil
	}
	request, err := r.packageRequest(version)
	if err != nil {
		return nil, err
	}
	if old := r.Previous.Platforms[arch].RPM; old != nil && old.Request == request && !r.updating(PartRPM) {
		return old, nil
	}
	if err := r.mayChange("the packages that the rpm section asks for on %s", arch); err != nil {
		return nil, err
	}

	pinned := &lock.RPM{Request: request}
	if wanted.RKE2Key == nil {
		key, err := r.pin(ctx, PartRPM, fetch.Item{URL: rke2.KeyURL, MaxSize: repos.MaxKeySize})
		if err != nil {
			return nil, err
		}
		pinned.Key = &key
	}
	set, err := repos.For(wanted, version, arch, pinned.Key, r.Store)
	if err != nil {
		return nil, err
	}
	chosen, err := r.choosePackages(ctx, set, version, arch)
	if err != nil {
		return nil, err
	}

	pinned.Packages = make([]lock.Package, len(chosen))
	group, ctx := errgroup.WithContext(ctx)
	for i, c := range chosen {
		group.Go(func() (err error) {
			if pinned.Packages[i], err = r.pinPackage(ctx, c); err == nil {
				_, err = set.Verify(pinned.Packages[i], r.Store)
			}
			return err
		})
	}
	return pinned, group.Wait()
}

// packageRequest digests what decides the choice of packages.
func (r *resolver) packageRequest(version rke2.Version) (store.Digest, error) {
	wanted := r.profile.RPM
	request := struct {
		Version rke2.Version
		OS      rke2.OS
		Channel string
		Keys    []string `json:",omitempty"`
	}{Version: version, OS: wanted.OS, Channel: wanted.Channel}
	if wanted.RKE2Key != nil {
		keys, err := repos.ReadKeys(*wanted.RKE2Key)
		if err != nil {
			return "", err
		}
		request.Keys = keys.Fingerprints()
	}
	data, err := json.Marshal(request)
	return store.BlobOf(data).Digest, err
}

func (r *resolver) choosePackages(ctx context.Context, set repos.Set, version rke2.Version, arch rke2.Arch) ([]candidate, error) {
	best := map[string]candidate{}
	var others []string
	for i := range set {
		err := r.readRepo(ctx, set[i], func(pkg rpm.Package) error {
			switch {
			case pkg.Arch != arch.RPM() && pkg.Arch != "noarch":
				return nil
			case slices.Contains(rke2.Packages(), pkg.Name) && pkg.EVR.Version != version.RPM():
				others = append(others, pkg.EVR.Version)
				return nil
			}
			if old, ok := best[pkg.Name]; !ok || pkg.EVR.Compare(old.EVR) > 0 {
				best[pkg.Name] = candidate{pkg, &set[i]}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	var chosen []candidate
	for _, name := range slices.Sorted(slices.Values(append(rke2.Packages(), rke2.SELinuxPackage))) {
		c, ok := best[name]
		if !ok {
			slices.Sort(others)
			return nil, failure.Input.Errorf("Rancher's %s repositories have no %s for RKE2 %s on %s, only %v; choose one of those, or set rpm.channel: latest", r.profile.RPM.Channel, name, version.RPM(), arch, slices.Compact(others))
		}
		chosen = append(chosen, c)
	}
	return chosen, nil
}

func (r *resolver) pinPackage(ctx context.Context, c candidate) (lock.Package, error) {
	digest, isSHA256 := c.Checksum.Digest()
	input, err := r.pin(ctx, PartRPM, fetch.Item{URL: fileURL(*c.repo, c.Location), Digest: digest, Size: c.Size})
	if err == nil && !isSHA256 {
		err = r.checkStored(input, c.Checksum)
	}
	return lock.Package{Name: c.Name, Version: c.EVR.String(), Arch: c.Arch, Repo: c.repo.Name, Input: input}, err
}
