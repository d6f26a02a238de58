package resolve

import (
	"cmp"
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
	var own, policies []candidate
	var others []string
	for i := range set {
		err := r.readRepo(ctx, set[i], func(pkg rpm.Package) error {
			switch {
			case pkg.Arch != arch.RPM() && pkg.Arch != "noarch":
			case pkg.Name == rke2.SELinuxPackage:
				policies = append(policies, candidate{pkg, &set[i]})
			case !slices.Contains(rke2.Packages(), pkg.Name):
			case pkg.EVR.Version == version.RPM():
				own = append(own, candidate{pkg, &set[i]})
			default:
				others = append(others, pkg.EVR.Version)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}

	channel := r.profile.RPM.Channel
	chosen := newestBuild(own)
	if chosen == nil {
		slices.Sort(others)
		return nil, failure.Input.Errorf("Rancher's %s repository lacks a full set of %v for RKE2 %s on %s; choose from %v, or another rpm.channel", channel, rke2.Packages(), version.RPM(), arch, slices.Compact(others))
	}
	if len(policies) == 0 {
		return nil, failure.Input.Errorf("Rancher's %s repositories have no %s; a mirror must copy %s too", channel, rke2.SELinuxPackage, rke2.CommonRepoURL(channel, r.profile.RPM.OS))
	}
	chosen = append(chosen, slices.MaxFunc(policies, byVersion))
	slices.SortFunc(chosen, func(a, b candidate) int { return cmp.Compare(a.Name, b.Name) })
	return chosen, nil
}

func byVersion(a, b candidate) int { return a.EVR.Compare(b.EVR) }

// newestBuild returns RKE2's packages from the last rebuild that has them all,
// since server and agent require common at exactly their own release.
func newestBuild(offered []candidate) []candidate {
	slices.SortStableFunc(offered, func(a, b candidate) int { return byVersion(b, a) })
	var build []candidate
	for _, c := range offered {
		if len(build) > 0 && byVersion(build[0], c) != 0 {
			build = nil
		}
		if !slices.ContainsFunc(build, func(other candidate) bool { return other.Name == c.Name }) {
			build = append(build, c)
		}
		if len(build) == len(rke2.Packages()) {
			return build
		}
	}
	return nil
}

func (r *resolver) pinPackage(ctx context.Context, c candidate) (lock.Package, error) {
	digest, isSHA256 := c.Checksum.Digest()
	input, err := r.pin(ctx, PartRPM, fetch.Item{URL: fileURL(*c.repo, c.Location), Digest: digest, Size: c.Size})
	if err == nil && !isSHA256 {
		err = r.checkStored(input, c.Checksum)
	}
	return lock.Package{Name: c.Name, Version: c.EVR.String(), Arch: c.Arch, Repo: c.repo.Name, Input: input}, err
}
