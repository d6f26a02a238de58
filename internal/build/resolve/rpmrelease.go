package resolve

import (
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// ownGoals returns what each role needs of RKE2's packages, its own package first. A tarball install needs none.
func (r *resolver) ownGoals(available []*rpm.Package, version rke2.Version, arch rke2.Arch) (map[rke2.Role][]solve.Goal, error) {
	goals := map[rke2.Role][]solve.Goal{}
	if r.profile.RPM.BesideTarball {
		return goals, nil
	}
	own, err := r.ownPackages(available, version, arch)
	if err != nil {
		return nil, err
	}
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		goals[role] = []solve.Goal{
			solve.Exactly(own["rke2-"+string(role)]), solve.Exactly(own["rke2-common"]), {Dependency: rpm.Dependency{Name: rke2.SELinuxPackage}},
		}
	}
	return goals, nil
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
