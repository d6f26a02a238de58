package resolve_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestEL9GetsTheTargetedPolicyEvenAfterALockWithAnother(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, withDistro(""))
	withoutHints := rpmrepo.EL9("1.el9")
	for i := range withoutHints {
		withoutHints[i].Suggests = nil
	}
	p.Must(p.Upstream.Repository(distroRepo, withoutHints, distroKey()))
	p.MustBuild()
	// Without the hints, dnf chooses the same policy, so the lock stands.
	ocitest.Must(p.Build(locked))
	unconfirmed := regexp.MustCompile(` *confirmed:\n.*\n`).ReplaceAllString(lockText(p), "")
	p.Write(buildtest.LockFile, unconfirmed)
	_, err := p.Build(locked)
	expect.Error(t, err, failure.Input, "rpm-pin/selinux-policy-minimum", "--update rpm")
	ocitest.Must(p.Build(buildtest.Options{Update: []string{"rpm"}}))
	ocitest.Must(p.Build(locked))

	p.Write(buildtest.LockFile, unconfirmed)
	p.SetProfile(withDistro("") + "\nwaive: [rpm-pin]\n")
	ocitest.Must(p.Build(locked))

	p.Must(p.Upstream.Repository(distroRepo, rpmrepo.EL9("2.el9"), distroKey()))
	p.SetProfile(withDistro("packages: [nfs-utils]"))
	wantDependencies(t, p.MustBuild(), "bash container-selinux coreutils coreutils-common curl glibc glibc-minimal-langpack iptables-libs iptables-nft "+
		"libcurl libselinux-utils nfs-utils[server agent] policycoreutils rpm selinux-policy selinux-policy-targeted")

	p.Write("host.txt", "bash\nglibc\nglibc-langpack-en\ncoreutils-single\ncurl-minimal\nlibcurl-minimal\nselinux-policy-38.1-1.el9.noarch\nselinux-policy-mls-38.1-1.el9.noarch\n")
	p.SetProfile(withDistro("installed: host.txt"))
	wantDependencies(t, p.MustBuild(), "container-selinux iptables-libs iptables-nft libselinux-utils policycoreutils rpm selinux-policy selinux-policy-mls")
}

func TestABundleSaysWhichKernelItsModulesAreFor(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, besideTarball("packages: [kernel-modules-extra]"))
	p.Must(p.Upstream.Repository(distroRepo, slices.Concat(rpmrepo.Kernel("", "2.el9"), rpmrepo.Kernel("", "3.el9")), distroKey()))
	want := func(want string) {
		t.Helper()
		var got []string
		for _, pkg := range ocitest.Must(p.MustBuild().Platform(t.Context(), rke2.AMD64)).RPM.Packages {
			got = append(got, pkg.Name+"@"+strings.TrimSuffix(pkg.Kernel, ".el9.x86_64")+strings.Repeat("!", len(pkg.Roles)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	want("kernel-core@6.12.0-3 kernel-modules@6.12.0-3 kernel-modules-extra@6.12.0-3!!")
	for range 2 { // when the packages are chosen, and when the lock keeps them
		if !warned(p, "for the kernel 6.12.0-3.el9.x86_64, since rpm.installed lists no kernel") {
			t.Errorf("got the warnings %q", p.Warnings)
		}
		p.Warnings = nil
		p.MustBuild()
	}

	guessedText, guessedRequest := lockText(p), string(p.MustBuild().Lock.Platforms[rke2.AMD64].RPM.Request)

	p.Write("host.txt", "kernel-core\n")
	p.SetProfile(besideTarball("packages: [kernel-modules-extra]\n  installed: host.txt"))
	p.Warnings = nil
	if p.MustBuild(); !warned(p, "lists no kernel version") {
		t.Errorf("got the warnings %q", p.Warnings)
	}

	p.Write("host.txt", "kernel-core-6.12.0-2.el9.x86_64\n")
	want("kernel-modules@6.12.0-2 kernel-modules-extra@6.12.0-2!!")

	// A kept lock is not solved again, whatever it pins.
	pins := ocitest.Must(p.Build(locked)).Lock.Platforms[rke2.AMD64].RPM
	p.Write(buildtest.LockFile, strings.Replace(guessedText, guessedRequest, string(pins.Request), 1))
	_, err := p.Build(locked)
	expect.Error(t, err, failure.Input, "rpm-pin/kernel-core", "a kernel that rpm.installed does not list")

	p.Write("host.txt", "kernel-core-6.12.0-1.el9.x86_64\n")
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "nothing provides for the kernel 6.12.0-1.el9.x86_64", "rpm.repos", "update the nodes' kernel")

	p.SetProfile(besideTarball("packages: [kernel-modules-extra, kernel]\n  installed: host.txt"))
	want("kernel@!! kernel-core@!! kernel-modules@!! kernel-modules-extra@!!")
}
