package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// choice maps each package to bundle to the roles for which rpm.packages asks for it directly.
type choice map[*rpm.Package][]rke2.Role

func isRanchers(name string) bool {
	return name == rke2.SELinuxPackage || slices.Contains(rke2.Packages(), name)
}

// choosePackages solves for servers and agents separately, because their packages may conflict.
func (r *resolver) choosePackages(request rpmRequest, catalogs []catalog, files solve.FileLookup, arch rke2.Arch) (choice, error) {
	available := slices.Clone(request.local)
	for _, c := range catalogs {
		available = append(available, c.packages...)
	}
	own, err := r.ownPackages(available, request.Version, arch)
	if err != nil {
		return nil, err
	}
	extras, err := request.goals(arch)
	if err != nil {
		return nil, err
	}
	// RKE2's packages and local ones are bundled even if rpm.installed lists them.
	installed := slices.DeleteFunc(slices.Clone(request.installed), func(listed solve.Installed) bool {
		return isRanchers(listed.Name) || slices.ContainsFunc(request.local, func(pkg *rpm.Package) bool {
			return pkg.Name == listed.Name && (listed.EVR.Version == "" || pkg.EVR.Version == listed.EVR.Version && pkg.EVR.Release == listed.EVR.Release)
		})
	})
	prefer := map[string][]string{} // NEVRAs by name
	if old := r.Previous.Platforms[arch].RPM; old != nil && !r.updating(PartRPM) {
		for _, pkg := range old.Packages {
			prefer[pkg.Name] = append(prefer[pkg.Name], pkg.Name+"-"+pkg.Version+"."+pkg.Arch)
		}
	}

	pool, chosen := solve.NewPool(arch.RPM(), available, installed, files), choice{}
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		goals := []solve.Goal{solve.Exactly(own["rke2-"+string(role)]), solve.Exactly(own["rke2-common"]), {Dependency: rpm.Dependency{Name: rke2.SELinuxPackage}}}
		solution, err := pool.Solve(append(goals, extras...), slices.Concat(slices.Collect(maps.Values(prefer))...))
		if err != nil {
			// If the role's RKE2 package fails on its own, that error has the clearer dependency chain.
			if _, ok := errors.AsType[*solve.Unsolvable](err); ok {
				_, alone := pool.Solve(goals[:1], nil)
				err = cmp.Or(alone, err)
			}
			return nil, withRemedy(err, role, arch)
		}
		for _, pkg := range solution.Install {
			roles := chosen[pkg]
			if slices.Contains(solution.Asked, pkg) && !isRanchers(pkg.Name) {
				roles = append(roles, role)
			}
			chosen[pkg], prefer[pkg.Name] = roles, []string{pkg.NEVRA()}
		}
	}
	return chosen, nil
}

func withRemedy(err error, role rke2.Role, arch rke2.Arch) error {
	unsolvable, ok := errors.AsType[*solve.Unsolvable](err)
	if !ok {
		return err
	}
	remedy := "change rpm.packages, or remove the clashing package from the nodes and from rpm.installed"
	if unsolvable.Missing {
		remedy = "add a repository that has it to rpm.repos or, if the nodes already have it, list their packages in rpm.installed"
	}
	return fmt.Errorf("the packages of an %s %s cannot be installed: %w\n%s", arch, role, err, remedy)
}

// ownPackages returns RKE2's packages for this release, by name.
func (r *resolver) ownPackages(available []*rpm.Package, version rke2.Version, arch rke2.Arch) (map[string]*rpm.Package, error) {
	var offered []*rpm.Package
	var others []string
	for _, pkg := range available {
		switch {
		case !slices.Contains(rke2.Packages(), pkg.Name) || !runsOn(pkg, arch):
		case pkg.EVR.Version == version.RPM():
			offered = append(offered, pkg)
		default:
			others = append(others, pkg.EVR.Version)
		}
	}
	channel, own := r.profile.RPM.Channel, map[string]*rpm.Package{}
	for _, pkg := range newestBuild(offered) {
		own[pkg.Name] = pkg
	}
	if len(own) == 0 {
		slices.Sort(others)
		return nil, failure.Input.Errorf("Rancher's %s repository lacks a full set of %v for RKE2 %s on %s; choose from %v, or another rpm.channel", channel, rke2.Packages(), version.RPM(), arch, slices.Compact(others))
	}
	if !slices.ContainsFunc(available, func(pkg *rpm.Package) bool { return pkg.Name == rke2.SELinuxPackage }) {
		return nil, failure.Input.Errorf("Rancher's %s repositories have no %s; a mirror must copy %s too", channel, rke2.SELinuxPackage, rke2.CommonRepoURL(channel, r.profile.RPM.OS))
	}
	return own, nil
}

// newestBuild returns the newest complete set of RKE2's packages: server and agent need the same release of common.
func newestBuild(offered []*rpm.Package) []*rpm.Package {
	slices.SortStableFunc(offered, func(a, b *rpm.Package) int { return b.EVR.Compare(a.EVR) })
	var build []*rpm.Package
	for _, c := range offered {
		if len(build) > 0 && build[0].EVR.Compare(c.EVR) != 0 {
			build = nil
		}
		if !slices.ContainsFunc(build, func(other *rpm.Package) bool { return other.Name == c.Name }) {
			build = append(build, c)
		}
		if len(build) == len(rke2.Packages()) {
			return build
		}
	}
	return nil
}
