package compose

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/repos"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// repoSettings turns repo_gpgcheck off, because the bundle's signature already covers the metadata.
const repoSettings = `[bundler]
name=Packages of the active bundle
baseurl=file://` + bundle.RepoDir + `
enabled=1
gpgcheck=1
repo_gpgcheck=0
gpgkey=file://` + bundle.RepoKeys + "\n"

// packages adds a local RPM repository. It verifies signatures in every build, because the lock may have been edited.
func (c *composer) packages(context.Context) error {
	pinned := c.pinned.RPM
	if pinned == nil {
		return nil
	}
	set, err := repos.For(c.profile.RPM, c.lock.RKE2.Version, c.config.Arch, pinned, c.blobs)
	if err != nil {
		return err
	}
	c.config.RPM = &bundle.RPM{OS: c.profile.RPM.OS}
	c.licences = map[store.Digest]string{}
	var headers []rpm.Package
	for _, pkg := range pinned.Packages {
		header, err := set.Verify(pkg, c.blobs)
		if err != nil {
			return err
		}
		header = header.Stored(pkg.Blob())
		path := bundle.RepoDir + "/" + header.Location
		if err := c.place("rpm", layout.NewFile(path, 0o644, pkg.Blob())); err != nil {
			return err
		}
		headers, c.licences[pkg.Digest] = append(headers, header), header.License
		c.config.RPM.Packages = append(c.config.RPM.Packages, bundle.Package{Name: pkg.Name, Version: pkg.Version, Arch: pkg.Arch, Path: path, Roles: askedBy(pkg)})
	}
	markKernels(c.config.RPM.Packages, headers)
	for _, name := range pinned.Present {
		c.config.RPM.Packages = append(c.config.RPM.Packages, bundle.Package{Name: name})
	}

	files, err := rpm.Repodata(headers)
	if err != nil {
		return err
	}
	if !c.profile.RPM.BesideTarball {
		maps.Copy(files, versionLocks(headers))
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := c.generate("rpm", both, bundle.RepoDir+"/"+name, 0o644, files[name]); err != nil {
			return err
		}
	}
	path, settings := repoFile(c.profile.RPM.OS)
	if err := c.generate("rpm", both, path, 0o644, []byte(settings)); err != nil {
		return err
	}
	return c.generate("rpm", both, bundle.RepoKeys, 0o644, set.Keys().Armored())
}

func askedBy(pkg lock.Package) []rke2.Role {
	switch pkg.Name {
	case "rke2-server":
		return []rke2.Role{rke2.Server}
	case "rke2-agent":
		return []rke2.Role{rke2.Agent}
	case rke2.SELinuxPackage:
		return []rke2.Role{rke2.Server, rke2.Agent}
	}
	return pkg.Roles
}

// markKernels records the kernel that each package is for, so that a node installs only those for its own. A kernel
// that rpm.packages asks for is installed on every node, with all its packages.
func markKernels(packages []bundle.Package, headers []rpm.Package) {
	asked := map[string][]rke2.Role{}
	for i, header := range headers {
		if roles := packages[i].Roles; len(roles) > 0 && header.BringsKernel() && header.Kernel() != "" {
			asked[header.Kernel()] = roles
		}
	}
	for i, header := range headers {
		if roles, isAsked := asked[header.Kernel()]; isAsked {
			packages[i].Roles = roles
		} else {
			packages[i].Kernel = header.Kernel()
		}
	}
}

func repoFile(system rke2.OS) (path, settings string) {
	if system == rke2.SLEMicro || system == rke2.MicroOS {
		return "/etc/zypp/repos.d/bundler.repo", repoSettings + "pkg_gpgcheck=1\ntype=rpm-md\nautorefresh=1\n"
	}
	// Without module_hotfixes, dnf hides a module's packages from a repository that has no module metadata.
	return "/etc/yum.repos.d/bundler.repo", repoSettings + "metadata_expire=0\nmodule_hotfixes=1\n"
}

// versionLocks returns the entries that hold RKE2 at its version, for each package manager.
func versionLocks(packages []rpm.Package) map[string][]byte {
	var dnf4, zypper []byte
	dnf5 := []byte("version = \"1.0\"\n")
	for _, pkg := range packages {
		if !slices.Contains(rke2.Packages(), pkg.Name) {
			continue
		}
		evr := fmt.Sprintf("%d:%s-%s", pkg.EVR.Epoch, pkg.EVR.Version, pkg.EVR.Release)
		dnf4 = fmt.Appendf(dnf4, "%s-%s.*\n", pkg.Name, evr)
		dnf5 = fmt.Appendf(dnf5, "\n[[packages]]\nname = %q\n[[packages.conditions]]\nkey = \"evr\"\ncomparator = \"=\"\nvalue = %q\n", pkg.Name, evr)
		// zypper freezes whatever a lock matches, so matching older versions would block the upgrade to this one.
		zypper = fmt.Appendf(zypper, "type: package\nmatch_type: exact\ncase_sensitive: on\nsolvable_name: %s\nversion: > %s\n\n", pkg.Name, pkg.EVR)
	}
	return map[string][]byte{"locks/versionlock.list": dnf4, "locks/versionlock.toml": dnf5, "locks/zypp.locks": zypper}
}
