package resolve

import (
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	pinCheck    = "rpm-pin"
	usualPolicy = "selinux-policy-targeted"
)

// checkKeptPackages judges the packages of a lock, which are kept without being chosen again.
func (r *resolver) checkKeptPackages(pinned *lock.RPM, installed []solve.Installed, arch rke2.Arch) error {
	if kernel, ok := unaskedKernel(pinned); ok && !lists(installed, kernel.Name, arch) && !lists(installed, "kernel", arch) {
		r.warnOfGuessedKernel(kernel.Version+"."+kernel.Arch, arch)
	}
	findings := slices.DeleteFunc(r.doubts(pinned, installed, arch), func(f profile.Finding) bool { return slices.Contains(pinned.Confirmed, f.Name) })
	return r.profile.Refuse("has a lock whose packages are unlikely to install on the nodes", findings...)
}

// doubts finds an SELinux policy or a kernel that nothing asks for, and that is not the one which the nodes have.
func (r *resolver) doubts(pinned *lock.RPM, installed []solve.Installed, arch rke2.Arch) (findings []profile.Finding) {
	doubt := func(pkg lock.Package, problem string) {
		findings = append(findings, profile.Finding{
			Name:    pinCheck + "/" + pkg.Name,
			Message: fmt.Sprintf("the lock pins %s-%s for %s, %s; run `%s --update rpm`", pkg.Name, pkg.Version, arch, problem, r.LockCommand),
		})
	}
	hasUsual := len(installed) == 0 || lists(installed, usualPolicy, arch)
	if policy, ok := unasked(pinned, "selinux-policy-minimum", "selinux-policy-mls"); ok && hasUsual && !lists(installed, policy.Name, arch) &&
		!slices.ContainsFunc(pinned.Packages, func(pkg lock.Package) bool { return pkg.Name == usualPolicy }) {
		doubt(policy, "with which a host that has "+usualPolicy+" cannot upgrade its policy")
	}
	if kernel, ok := unaskedKernel(pinned); ok && lists(installed, kernel.Name, arch) {
		doubt(kernel, "a kernel that rpm.installed does not list, so its modules are not for the nodes")
	}
	return findings
}

// unasked returns a pinned package that has one of the names, and is a mere dependency.
func unasked(pinned *lock.RPM, names ...string) (lock.Package, bool) {
	for _, pkg := range pinned.Packages {
		if len(pkg.Roles) == 0 && slices.Contains(names, pkg.Name) {
			return pkg, true
		}
	}
	return lock.Package{}, false
}

func unaskedKernel(pinned *lock.RPM) (lock.Package, bool) {
	kernel, ok := unasked(pinned, "kernel-core", "kernel-default")
	return kernel, ok && !slices.ContainsFunc(pinned.Packages, func(pkg lock.Package) bool { return pkg.Name == "kernel" && len(pkg.Roles) > 0 })
}

func lists(installed []solve.Installed, name string, arch rke2.Arch) bool {
	return slices.ContainsFunc(installed, func(listed solve.Installed) bool {
		return listed.Name == name && slices.Contains([]string{arch.RPM(), "noarch", ""}, listed.Arch)
	})
}
