package host

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestModulesAreMatchedWithTheNodesKernels(t *testing.T) {
	packages := []bundle.Package{{Name: "kernel-modules-extra", Kernel: "2"}, {Name: "kernel-modules-extra", Kernel: "3"}}
	kernel := func(release string) string { return "kernel-core provides kernel-uname-r = " + release + "\n" }
	for name, test := range map[string]struct{ running, listing, want string }{
		"one of them":           {"2", kernel("2"), "install [2] exclude 1 warn 0"},
		"both":                  {"2", kernel("2") + kernel("3"), "install [2 3] exclude 0 warn 0"},
		"a newer one waits":     {"3", kernel("3") + kernel("4"), "install [3] exclude 1 warn 1"},
		"another runs":          {"1", kernel("1") + kernel("2"), "this node runs 1; boot that kernel"},
		"another has its own":   {"4+rt", kernel("4+rt") + "kernel-rt-modules-extra requires kernel-uname-r = 4+rt\n", "install [] exclude 2 warn 0"},
		"a root with another":   {"", kernel("1"), "this node has only 1"},
		"a root with both":      {"", kernel("1") + kernel("2"), "install [2] exclude 1 warn 1"},
		"a root without kernel": {"", "", "install [] exclude 0 warn 0"},
	} {
		f := newFixture(t, false, files{"proc/sys/kernel/osrelease": test.running + "\n"})
		f.respond = func(Command) (string, error) { return test.listing, nil }
		m, err := f.MatchModules(t.Context(), packages)
		must(t, err)
		var releases []string
		for _, pkg := range m.Install {
			releases = append(releases, pkg.Kernel)
		}
		got := fmt.Sprintf("install %v exclude %d warn %d", releases, len(m.Exclude), len(m.Warnings))
		if m.Mismatch != nil {
			got = m.Mismatch.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestPackagesBesideATarballNeedTheirDistribution(t *testing.T) {
	needs := Needs{Install: rke2.Tarball, OS: rke2.EL9, Packages: []string{"iptables-nft", rke2.SELinuxPackage}}
	f := newFixture(t, false, files{"etc/os-release": "ID=rocky\nVERSION_ID=9.4", "etc/selinux/config": "SELINUX=enforcing", "usr/local/bin/rke2": ""})
	if warnings, err := f.Check(needs); err != nil || len(warnings) > 0 {
		t.Errorf("got %q, %v", warnings, err)
	}
	f.programs()
	f.put(files{"etc/os-release": "ID=debian", "usr/bin/rke2": ""})
	_, err := f.Check(needs)
	says(t, err, "the node runs debian", "dnf, which is not on PATH", "build without rpm.packages", "is from an RPM")
}

func TestAKernelsPackagesAreNeverRemoved(t *testing.T) {
	f := newFixture(t, false, nil)
	f.respond = func(Command) (string, error) {
		return "kernel kernel-0:1-1.x86_64\nkernel-modules kernel-modules-0:1-1.x86_64\n", nil
	}
	must(t, f.InstallPackages(t.Context(), Packages{OS: rke2.EL9, Remove: []string{"kernel", "kernel-modules"}}))
	if len(f.commands) != 1 {
		t.Errorf("ran %q", f.commands)
	}
}
