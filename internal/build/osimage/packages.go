package osimage

import (
	"context"
	"slices"

	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/spec/profile"
)

// addPackages unpacks the bundle's packages, if it has any, into the base.
func addPackages(ctx context.Context, in Input) error {
	packages := in.Platform.RPM
	if packages == nil {
		return nil
	}
	if !in.Base.Suits(packages.OS) {
		in.Warnf("the packages are for %s, and the base is another system; to suit any base, %s", packages.OS, osbase.WithoutPackages(in.Platform))
	}
	const remedy = "install it in the base, and list the base's packages in rpm.installed"
	var findings []profile.Finding
	for _, pkg := range packages.Packages {
		hasModules := func(dir string) bool { return in.Base.Root.Stat(dir + pkg.Kernel).IsDir() }
		if pkg.Kernel != "" && !slices.ContainsFunc([]string{"/usr/lib/modules/", "/lib/modules/"}, hasModules) {
			findings = append(findings, finding("modules/"+pkg.Name, "the package %s is for the kernel %s, which is not the base's; %s", pkg.Name, pkg.Kernel, remedy))
		}
	}
	const verdict = "gives a disk whose kernel could not load its modules"
	if err := in.Profile.Refuse(verdict, findings...); err != nil {
		return err
	}
	unpacked, err := in.Base.UnpackRPMs(ctx, in.Platform, in.Spool)
	if err != nil {
		return err
	}
	for _, pkg := range unpacked {
		in.Warnf("%s", pkg)
		if pkg.Modules > 0 {
			findings = append(findings, finding("modules/"+pkg.Package, "the package %s brings kernel modules, which modprobe would not find, since the build cannot run depmod; %s", pkg.Package, remedy))
		}
	}
	return in.Profile.Refuse(verdict, findings...)
}
