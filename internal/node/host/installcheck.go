package host

import (
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	rpmBinary     = "/usr/bin/rke2"
	tarballBinary = rke2.Prefix + "/bin/rke2"
	optBinary     = "/opt/rke2/bin/rke2"
)

func (h *Host) checkForPackages(n Needs, f *findings) {
	release, os := h.osRelease(), n.OS
	owner, without := "RKE2 has", "build with rke2.install: tarball"
	if n.Install != rke2.RPM {
		owner, without = "bundler installs", "build without rpm.packages, and install those on the node yourself"
	}
	switch family := release.family(); {
	case len(release) == 0 && !h.Live(), family == os:
	case len(release) == 0:
		f.refuse("the bundle's packages are for %s, and this machine has no /etc/os-release to compare; restore that file", os)
	case family == "":
		f.refuse("the bundle's packages are for %s, and the node runs %s, for which %s none; %s", os, release, owner, without)
	default:
		f.refuse("the bundle's packages are for %s, and the node runs %s; build with rpm.os: %s", os, release, family)
	}
	if _, err := packageManager(os); err != nil {
		f.refuse("%v, or %s", err, without)
	}
	if h.readOnly("/usr") {
		f.warn("/usr is read-only, so the packages must already be installed: use transactional-update, and reboot")
	}
}

func (h *Host) checkForRPMInstall(f *findings) {
	for _, binary := range []string{tarballBinary, optBinary} {
		if h.Has(binary) && !h.Chroot().SameFile(binary, rpmBinary) {
			f.refuse("the bundle installs RPMs, and %s is from a tarball; %s", binary, clashRemedy(rke2.Tarball))
		}
	}
}

func (h *Host) checkForTarball(n Needs, f *findings) {
	if h.Has(rpmBinary) && !h.Chroot().SameFile(rpmBinary, tarballBinary) {
		f.refuse("the bundle installs a tarball, and %s is from an RPM; %s", rpmBinary, clashRemedy(rke2.RPM))
	}
	if h.Has(optBinary) && !h.Chroot().SameFile(optBinary, tarballBinary) {
		f.refuse("the bundle installs under %s, and the units of the install in /opt/rke2 would hide it; "+
			"remove /opt/rke2 and /etc/systemd/system/rke2-*.service, which hold none of the cluster's data", rke2.Prefix)
	}
	if h.readOnly(rke2.Prefix) {
		f.refuse("%s is read-only, and the tarball unpacks there; mount it writable", rke2.Prefix)
	}
	if h.enforcesSELinux() && !slices.Contains(n.Packages, rke2.SELinuxPackage) {
		f.warn("SELinux is enforcing, and a tarball brings no policy; install %s, or build with rke2.install: rpm", rke2.SELinuxPackage)
	}
	// RKE2's packages require iptables, so only a tarball can leave a node without it.
	brought := slices.ContainsFunc([]string{"iptables", "iptables-nft", "iptables-legacy"}, func(name string) bool { return slices.Contains(n.Packages, name) })
	if !brought && !slices.ContainsFunc([]string{"/usr/sbin", "/sbin", "/usr/bin", "/usr/local/sbin"}, func(dir string) bool { return h.Has(dir + "/iptables") }) &&
		(h.Live() || len(h.osRelease()) > 0) {
		f.warn("iptables is not installed, so pods with a hostPort will fail; install it")
	}
}

func clashRemedy(present rke2.Install) string {
	return fmt.Sprintf("build with rke2.install: %s, or first remove that install's programs and units "+
		"(not with rke2-uninstall.sh, which deletes the cluster's data)", present)
}
