package rke2

import (
	"fmt"
	"strings"
)

// Rancher's signing key is downloaded, and trusted only if it has this fingerprint.
const (
	KeyURL         = "https://rpm.rancher.io/public.key"
	KeyFingerprint = "C8CFF216455126E9B9C918BE925EA29AE257814A"
)

// SELinuxPackage is in the common repository, and is versioned apart from RKE2.
const SELinuxPackage = "rke2-selinux"

// Packages names the RPMs that have the same version as the release.
func Packages() []string { return []string{"rke2-agent", "rke2-common", "rke2-server"} }

// RepoURL returns the repository of the release's own packages.
func (v Version) RepoURL(channel string, os OS, arch Arch) string {
	return fmt.Sprintf("https://rpm.rancher.io/rke2/%s/%s/%s/%s", channel, v.Series(), os.repoPath(), arch.RPM())
}

// CommonRepoURL returns the repository of SELinuxPackage.
func CommonRepoURL(channel string, os OS) string {
	return fmt.Sprintf("https://rpm.rancher.io/rke2/%s/common/%s/noarch", channel, os.repoPath())
}

func (os OS) repoPath() string {
	if major, ok := strings.CutPrefix(string(os), "el"); ok {
		return "centos/" + major
	}
	return string(os)
}

// AcceptsSHA1 reports whether rpm on this family installs a package whose signature uses SHA-1.
func (os OS) AcceptsSHA1() bool { return os != EL9 && os != EL10 }
