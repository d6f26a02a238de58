package resolve

import (
	"slices"

	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// checkPinnedPolicy warns of a lock whose SELinux policy is not the one that hosts have, though nothing asks for it.
func (r *resolver) checkPinnedPolicy(pinned *lock.RPM, installed []solve.Installed, arch rke2.Arch) {
	const usual = "selinux-policy-targeted"
	if slices.ContainsFunc(pinned.Packages, func(pkg lock.Package) bool { return pkg.Name == usual }) {
		return
	}
	for _, pkg := range pinned.Packages {
		isListed := func(listed solve.Installed) bool { return listed.Name == pkg.Name }
		if len(pkg.Roles) == 0 && (pkg.Name == "selinux-policy-minimum" || pkg.Name == "selinux-policy-mls") && !slices.ContainsFunc(installed, isListed) {
			r.warnf("the lock pins %s for %s, so its packages may not install on a host that has %s, as most do; "+
				"run `%s --update rpm`, or name the policy that your hosts have in rpm.packages", pkg.Name, arch, usual, r.LockCommand)
		}
	}
}

// checkPinnedKernel warns of a lock that brings another kernel than the listed one, though nothing asks for it.
func (r *resolver) checkPinnedKernel(pinned *lock.RPM, installed []solve.Installed) {
	if slices.ContainsFunc(pinned.Packages, func(pkg lock.Package) bool { return pkg.Name == "kernel" && len(pkg.Roles) > 0 }) {
		return
	}
	for _, pkg := range pinned.Packages {
		isListed := func(listed solve.Installed) bool { return listed.Name == pkg.Name && listed.Arch == pkg.Arch }
		if len(pkg.Roles) == 0 && (pkg.Name == "kernel-core" || pkg.Name == "kernel-default") && slices.ContainsFunc(installed, isListed) {
			r.warnf("the lock pins %s-%s, a kernel that rpm.installed does not list, so the nodes may refuse the bundle; run `%s --update rpm`",
				pkg.Name, pkg.Version, r.LockCommand)
		}
	}
}
