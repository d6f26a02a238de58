package upstream

import (
	"strings"

	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// DistributionKey returns the key that signs the stand-in's distribution.
func DistributionKey() (*rpmrepo.Key, error) { return rpmrepo.NewKey("Not a distribution") }

// Distribution describes what RKE2's packages need, in the shape that EL9 has it, and a few more tools.
func Distribution(arch rke2.Arch) []rpmrepo.Spec {
	machine := arch.RPM()
	file := func(path string) []rpmrepo.File {
		return []rpmrepo.File{{Path: path, Mode: 0o755, Body: []byte("A stand-in.\n")}}
	}
	const libc = "libc.so.6()(64bit)"
	specs := []rpmrepo.Spec{
		{Name: "glibc", Version: "2.34", Arch: machine, Provides: []string{libc}},
		{Name: "bash", Version: "5.1.8", Arch: machine, Provides: []string{"/bin/sh"}, Requires: []string{libc}},
		{Name: "iptables-libs", Version: "1.8.10", Arch: machine, Requires: []string{libc}},
		{Name: "iptables-nft", Version: "1.8.10", Arch: machine, Provides: []string{"iptables = 1.8.10-1.el9"}, Requires: []string{"iptables-libs = 1.8.10-1.el9"}},
		{Name: "libselinux-utils", Version: "3.6", Arch: machine, Requires: []string{libc}},
		{Name: "policycoreutils", Version: "3.6", Arch: machine, Requires: []string{"libselinux-utils >= 3.6", "/usr/libexec/selinux/hll/pp"}, Files: file("/usr/sbin/semodule")},
		{Name: "selinux-hll", Version: "3.6", Arch: machine, Files: file("/usr/libexec/selinux/hll/pp")},
		{Name: "selinux-policy", Version: "38.1", Requires: []string{"/usr/sbin/semodule", "(rpm-plugin-selinux if rpm-libs)"}},
		{Name: "selinux-policy-minimum", Version: "38.1", Provides: []string{"selinux-policy-base = 38.1"}, Requires: []string{"selinux-policy = 38.1"}},
		{Name: "selinux-policy-targeted", Version: "38.1", Provides: []string{"selinux-policy-base = 38.1"}, Requires: []string{"selinux-policy = 38.1"}},
		{Name: "rpm-plugin-selinux", Version: "4.16", Arch: machine},
		{Name: "container-selinux", Epoch: 3, Version: "2.229.0", Requires: []string{"selinux-policy-targeted"}},
		{Name: "jq", Version: "1.6", Arch: machine, Requires: []string{libc}},
		{Name: "iscsi-initiator-utils", Version: "6.2.1", Arch: machine, Requires: []string{libc}},
		{Name: "nfs-utils", Epoch: 1, Version: "2.5.4", Arch: machine, Requires: []string{libc}},
	}
	for i := range specs {
		specs[i].Release = "1.el9"
		specs[i].Files = append(specs[i].Files, file("/usr/share/doc/"+specs[i].Name)...)
	}
	return specs
}

// distribution spreads the packages of Distribution over the repositories.
func (s Site) distribution(repos []profile.Repo, arches []rke2.Arch) error {
	key, err := DistributionKey()
	if err != nil {
		return err
	}
	for i, repo := range repos {
		shares := map[string][]rpmrepo.Spec{}
		for _, arch := range arches {
			address := strings.ReplaceAll(repo.URL, "$basearch", arch.RPM())
			isNew := shares[address] == nil
			for n, spec := range Distribution(arch) {
				if n%len(repos) == i && (isNew || spec.Arch != "") {
					shares[address] = append(shares[address], spec)
				}
			}
		}
		for address, specs := range shares {
			if err := s.Repository(address, specs, key); err != nil {
				return err
			}
		}
		if repo.KeyURL != "" {
			if err := s.File(repo.KeyURL, key.Public()); err != nil {
				return err
			}
		}
	}
	return nil
}
