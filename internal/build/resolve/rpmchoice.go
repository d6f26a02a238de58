package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// choice is the solver's result for both roles.
type choice struct {
	// roles maps each package to bundle to the roles for which rpm.packages asks for it directly.
	roles map[*rpm.Package][]rke2.Role
	// present names the installed packages that rpm.packages asks for directly.
	present []string
}

// comesWithRKE2 reports whether rke2.install decides on a package, so that rpm.packages and rpm.repos do not.
func (r *resolver) comesWithRKE2(name string) bool {
	return name == rke2.SELinuxPackage && !r.profile.RPM.BesideTarball || slices.Contains(rke2.Packages(), name)
}

// choosePackages solves for servers and agents separately, because their packages may conflict.
func (r *resolver) choosePackages(request rpmRequest, catalogs []catalog, files solve.FileLookup, arch rke2.Arch) (choice, error) {
	available := slices.Clone(request.local)
	for _, c := range catalogs {
		available = append(available, c.packages...)
	}
	own, err := r.ownGoals(available, request.Version, arch)
	if err != nil {
		return choice{}, err
	}
	extras, err := request.goals(arch)
	if err != nil {
		return choice{}, err
	}
	pool, prefer := solve.NewPool(arch.RPM(), available, r.assumedInstalled(request), files), r.earlierChoices(arch)
	chosen, guessedKernel := choice{roles: map[*rpm.Package][]rke2.Role{}}, ""
	isKernelVague := slices.ContainsFunc(request.installed, func(listed solve.Installed) bool {
		return listed.EVR.Version == "" && slices.Contains([]string{"kernel", "kernel-core", "kernel-default"}, listed.Name)
	})
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		solution, err := pool.Solve(slices.Concat(own[role], extras), slices.Concat(slices.Collect(maps.Values(prefer))...))
		if err != nil {
			// If the role's RKE2 package fails on its own, that error has the clearer dependency chain.
			if unsolvable, ok := errors.AsType[*solve.Unsolvable](err); ok && len(own[role]) > 0 {
				_, alone := pool.Solve(own[role][:1], nil)
				if other, ok := errors.AsType[*solve.Unsolvable](alone); ok && slices.Equal(other.Kernels, unsolvable.Kernels) {
					err = alone
				}
			}
			return choice{}, withRemedy(err, role, arch)
		}
		for _, pkg := range solution.Install {
			roles := chosen.roles[pkg]
			if slices.Contains(solution.Asked, pkg) && !r.comesWithRKE2(pkg.Name) {
				roles = append(roles, role)
			}
			chosen.roles[pkg], prefer[pkg.Name] = roles, []string{pkg.NEVRA()}
			if isKernelVague {
				guessedKernel = cmp.Or(guessedKernel, pkg.Kernel())
			}
		}
		for _, pkg := range solution.Present {
			chosen.present = append(chosen.present, pkg.Name)
		}
		guessedKernel = cmp.Or(guessedKernel, solution.GuessedKernel)
	}
	if guessedKernel != "" {
		r.warnOfGuessedKernel(guessedKernel, arch)
	}
	slices.Sort(chosen.present)
	chosen.present = slices.Compact(chosen.present)
	return chosen, nil
}

func (r *resolver) warnOfGuessedKernel(release string, arch rke2.Arch) {
	r.warnf("some packages are for the kernel %s, since rpm.installed lists no kernel version for %s; a node that runs "+
		"another and lacks them will refuse the bundle, so give the nodes' packages in rpm.installed", release, arch)
}

// assumedInstalled leaves out RKE2's packages and local ones, which are bundled even if rpm.installed lists them.
func (r *resolver) assumedInstalled(request rpmRequest) []solve.Installed {
	return slices.DeleteFunc(slices.Clone(request.installed), func(listed solve.Installed) bool {
		return r.comesWithRKE2(listed.Name) || slices.ContainsFunc(request.local, func(pkg *rpm.Package) bool {
			return pkg.Name == listed.Name && (listed.EVR.Version == "" || pkg.EVR.Version == listed.EVR.Version && pkg.EVR.Release == listed.EVR.Release)
		})
	})
}

// earlierChoices returns the NEVRAs in the previous lock, by name.
func (r *resolver) earlierChoices(arch rke2.Arch) map[string][]string {
	nevras := map[string][]string{}
	if old := r.Previous.Platforms[arch].RPM; old != nil && !r.updating(PartRPM) {
		for _, pkg := range old.Packages {
			nevras[pkg.Name] = append(nevras[pkg.Name], pkg.Name+"-"+pkg.Version+"."+pkg.Arch)
		}
	}
	return nevras
}

func withRemedy(err error, role rke2.Role, arch rke2.Arch) error {
	unsolvable, ok := errors.AsType[*solve.Unsolvable](err)
	if !ok {
		return err
	}
	remedy := "change rpm.packages, or remove the clashing package from the nodes and from rpm.installed"
	switch {
	case len(unsolvable.Kernels) > 0:
		remedy = "modules work only with the kernel that they are built for, and rpm.installed lists " + words.List(unsolvable.Kernels) +
			"; add the repository that has those modules to rpm.repos (a vault keeps old releases), or update the nodes' kernel and " +
			"write rpm.installed again, or name the kernel in rpm.packages to install it too"
	case unsolvable.Missing:
		remedy = "add a repository that has it to rpm.repos or, if the nodes already have it, list their packages in rpm.installed"
	}
	return fmt.Errorf("the packages of an %s %s cannot be installed: %w\n%s", arch, role, err, remedy)
}
