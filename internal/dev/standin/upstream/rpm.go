package upstream

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Packages describes Rancher's RPM repositories.
type Packages struct {
	Tags    []string    // the releases on offer, such as v1.34.3+rke2r1
	Arches  []rke2.Arch // default: amd64
	OS      rke2.OS     // default: el9
	Channel string      // default: stable
	// Dependencies makes the packages need what the real ones need of a distribution.
	Dependencies bool
}

// Key returns the key that signs the stand-in's repositories.
func Key() (*rpmrepo.Key, error) { return rpmrepo.NewKey("Not Rancher") }

// Packages publishes the repository of each series, the common one and the key.
// It returns the armoured key, which lacks Rancher's fingerprint, for rpm.rke2Key.
func (s Site) Packages(packages Packages) ([]byte, error) {
	key, err := Key()
	if err != nil {
		return nil, err
	}
	system := string(cmp.Or(packages.OS, rke2.EL9))
	dir, suffix := strings.Replace(system, "el", "centos/", 1), strings.Replace(system, "microos", "sle", 1)
	base := "https://rpm.rancher.io/rke2/" + cmp.Or(packages.Channel, "stable")

	var policyNeeds, commonNeeds []string
	if packages.Dependencies {
		policyNeeds = []string{"/bin/sh", "policycoreutils", "libselinux-utils", "selinux-policy-base", "container-selinux >= 3:2.191.0-1"}
		commonNeeds = []string{"/bin/sh", "iptables"}
	}
	repositories := map[string][]rpmrepo.Spec{base + "/common/" + dir + "/noarch": {{
		Name: "rke2-selinux", Version: "0.23", Release: "1." + suffix,
		Requires:  policyNeeds,
		Conflicts: []string{"k3s-selinux"},
		Files:     []rpmrepo.File{{Path: "/usr/share/selinux/packages/rke2.pp", Mode: 0o600, Body: []byte("A stand-in for a policy.\n")}},
	}}}
	for _, tag := range packages.Tags {
		version, err := rke2.ParseVersion(tag)
		if err != nil {
			return nil, err
		}
		for _, arch := range orAMD64(packages.Arches) {
			address := fmt.Sprintf("%s/%s/%s/%s", base, version.Series(), dir, arch.RPM())
			repositories[address] = append(repositories[address], releaseSpecs(version.String(), "0."+suffix, arch, commonNeeds)...)
		}
	}
	for address, specs := range repositories {
		if err := s.Repository(address, specs, key); err != nil {
			return nil, err
		}
	}
	return key.Public(), s.File("https://rpm.rancher.io/public.key", key.Public())
}

func releaseSpecs(tag, release string, arch rke2.Arch, needs []string) []rpmrepo.Spec {
	version := strings.NewReplacer("v", "", "+", "~", "-", "~").Replace(tag)
	specs := []rpmrepo.Spec{{
		Name: "rke2-common", Version: version, Release: release, Arch: arch.RPM(),
		Requires: append([]string{"rke2-selinux >= 0.12-0"}, needs...),
		Files: []rpmrepo.File{
			{Path: "/usr/bin/rke2", Mode: 0o755, Body: program(tag, arch)},
			{Path: "/usr/share/rke2/rke2-cis-sysctl.conf", Body: []byte(rke2.CISSysctlsContent)},
		},
	}}
	for _, role := range []rke2.Role{rke2.Server, rke2.Agent} {
		specs = append(specs, rpmrepo.Spec{
			Name: "rke2-" + string(role), Version: version, Release: release, Arch: arch.RPM(),
			Requires: []string{"rke2-common = " + version + "-" + release},
			Files: []rpmrepo.File{
				{Path: "/usr/lib/systemd/system/" + role.Unit(), Body: unit(role, "/usr")},
				{Path: "/etc/sysconfig/rke2-" + string(role), Body: []byte("HOME=/root\nRKE2_SELINUX=true\n")},
			},
		})
	}
	return specs
}

// Repository publishes any packages under address. With a nil key nothing is signed.
func (s Site) Repository(address string, specs []rpmrepo.Spec, key *rpmrepo.Key) error {
	packages := make([][]byte, len(specs))
	for i, spec := range specs {
		var err error
		if packages[i], err = rpmrepo.Build(spec, key); err != nil {
			return fmt.Errorf("building %s: %w", spec.Name, err)
		}
	}
	files, err := rpmrepo.Repository(packages, key)
	if err != nil {
		return err
	}
	for name, data := range files {
		if err := s.File(address+"/"+name, data); err != nil {
			return err
		}
	}
	return nil
}
