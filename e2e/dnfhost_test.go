//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/rpm/solve"
)

const (
	distroURL  = "https://distro.example.com/os"
	distroKeys = "os: el9, repos: [{name: os, url: '" + distroURL + "', key: distro.asc}]"
)

// elHost is a root with packages of its own, and an operator who builds for it.
type elHost struct {
	operator
	root string
}

func newELHost(t *testing.T, offered []rpmrepo.Spec) elHost {
	t.Helper()
	need(t, "dnf")
	if os.Geteuid() != 0 {
		t.Skip("dnf installs only as root")
	}
	h := elHost{newOperator(t), t.TempDir()}
	h.write("distro.asc", string(ocitest.Must(upstream.DistributionKey()).Public()))
	h.offer(offered)
	return h
}

func (h elHost) offer(specs []rpmrepo.Spec) {
	ocitest.Must(0, h.upstream.Repository(distroURL, specs, ocitest.Must(upstream.DistributionKey())))
}

func (h elHost) rpm(args ...string) string {
	cmd := exec.CommandContext(h.t.Context(), need(h.t, "rpm"), append([]string{"--root", h.root}, args...)...)
	// Debian's rpm keeps its database under HOME, inside the root.
	cmd.Env = append(os.Environ(), "HOME="+h.path("home"), "LC_ALL=C")
	return output(h.t, cmd)
}

// preinstall installs the named packages with rpm.
func (h elHost) preinstall(specs []rpmrepo.Spec, names string) {
	args := []string{"--install", "--oldpackage"}
	for _, spec := range specs {
		if slices.Contains(strings.Fields(names), spec.Name) {
			file := spec.Name + spec.Release + ".rpm"
			h.write(file, string(ocitest.Must(rpmrepo.Build(spec, nil))))
			args = append(args, h.path(file))
		}
	}
	h.rpm(args...)
}

func (h elHost) wantInstalled(want string, patterns ...string) {
	h.t.Helper()
	got := slices.Sorted(strings.FieldsSeq(h.rpm(append([]string{"-qa", "--qf", `%{NAME}:%{RELEASE}\n`}, patterns...)...)))
	if strings.Join(got, " ") != want {
		h.t.Fatalf("rpm lists %v, want %s", got, want)
	}
}

func (h elHost) refusesBeforeTheSwitch(name string, wants ...string) {
	h.t.Helper()
	said, err := h.apply(h.root, name).CombinedOutput()
	_, switched := os.Stat(filepath.Join(h.root, "etc/rancher/rke2/config.yaml"))
	if err == nil || switched == nil || slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(string(said), want) }) {
		h.t.Fatalf("want a refusal with %q and no change, but got %v, %v:\n%s", wants, err, switched, said)
	}
}

func TestApplyUpgradesTheSELinuxPolicyThatTheHostHas(t *testing.T) {
	const minimal = "bash glibc glibc-langpack-en coreutils-single curl-minimal libcurl-minimal rpm libselinux-utils policycoreutils selinux-policy "
	for _, test := range []struct{ policy, query string }{{"targeted", ""}, {"targeted", solve.QueryFormat}, {"mls", `%{NVRA}\n`}} {
		h := newELHost(t, rpmrepo.EL9("2.el9"))
		h.write("vendor.asc", string(ocitest.Must(h.upstream.Packages(upstream.Packages{Tags: []string{rke2Tag}, Dependencies: true}))))
		h.preinstall(rpmrepo.EL9("1.el9"), minimal+"selinux-policy-"+test.policy)
		profile := strings.Replace(rpmProfile, "os: el9", distroKeys, 1)
		if test.policy != "targeted" {
			h.buildAs("blind", rke2Tag, profile)
			h.refusesBeforeTheSwitch("blind", "selinux-policy-mls", "nothing was switched", "rpm.installed")
		}
		if test.query != "" {
			h.write("host.txt", h.rpm("-qa", "--qf", test.query))
			profile = strings.Replace(profile, "os: el9", "os: el9, installed: host.txt", 1)
		}
		h.buildAs("edge", rke2Tag, profile)
		output(t, h.apply(h.root, "edge"))
		h.wantActive(t, h.root, "edge")
		h.wantInstalled("coreutils-single:1.el9 curl-minimal:1.el9 selinux-policy-"+test.policy+":2.el9 selinux-policy:2.el9", "selinux-*", "coreutils*", "curl*")
	}
}

func TestApplyInstallsModulesForTheHostsKernelsAndNoKernel(t *testing.T) {
	// Like rke2-common for EL10, tool needs the modules by name.
	tool := rpmrepo.Spec{Name: "tool", Requires: []string{"kernel-modules-extra"}}
	h := newELHost(t, append(slices.Concat(rpmrepo.Kernel("", "1"), rpmrepo.Kernel("", "2"), rpmrepo.Kernel("", "3")), tool))
	h.preinstall(rpmrepo.Kernel("", "1"), "kernel-core kernel-modules")
	h.buildAs("blind", rke2Tag, profileHead+"rpm: {"+distroKeys+", packages: [tool]}\n")
	h.refusesBeforeTheSwitch("blind", "for the kernel 6.12.0-3.x86_64", "has only 6.12.0-1.x86_64")

	h.preinstall(rpmrepo.Kernel("", "2"), "kernel-core kernel-modules")
	h.write("host.txt", h.rpm("-qa"))
	h.buildAs("edge", rke2Tag, profileHead+"rpm: {"+distroKeys+", packages: [tool], installed: host.txt}\n")
	output(t, h.apply(h.root, "edge"))
	h.wantActive(t, h.root, "edge")
	h.wantInstalled("kernel-core:1 kernel-core:2 kernel-modules-extra:1 kernel-modules-extra:2", "*-core", "*-extra")

	h.rpm("--erase", "kernel-core-6.12.0-2", "kernel-modules-6.12.0-2", "kernel-modules-extra-6.12.0-2")
	h.wantActive(t, h.root, "edge")
	output(t, h.apply(h.root, "blind"))
	h.wantInstalled("kernel-core:1 kernel-modules-extra:1", "*-core", "*-extra")
}

func TestApplyKeepsEveryKernelOfAHostThatHasMany(t *testing.T) {
	var kernels []rpmrepo.Spec
	for _, release := range []string{"1", "2", "3", "4"} {
		kernels = append(kernels, rpmrepo.Kernel("", release)...)
	}
	h := newELHost(t, kernels)
	h.preinstall(kernels, "kernel-core")
	h.write("host.txt", h.rpm("-qa", "--qf", solve.QueryFormat))
	h.buildAs("edge", rke2Tag, profileHead+"rpm: {"+distroKeys+", packages: [kernel-modules], installed: host.txt}\n")
	output(t, h.apply(h.root, "edge"))
	h.wantInstalled("kernel-core:1 kernel-core:2 kernel-core:3 kernel-core:4 kernel-modules:1 kernel-modules:2 kernel-modules:3 kernel-modules:4", "kernel*")
}

func TestZypperTriesAndInstallsPackagesBesideATarball(t *testing.T) {
	need(t, "zypper")
	h := newELHost(t, []rpmrepo.Spec{{Name: "open-iscsi", Conflicts: []string{"rival"}}})
	h.preinstall([]rpmrepo.Spec{{Name: "rival"}}, "rival")
	h.buildAs("edge", rke2Tag, profileHead+"rpm: {"+strings.Replace(distroKeys, "el9", "slemicro", 1)+", packages: [open-iscsi]}\n")
	h.refusesBeforeTheSwitch("edge", "rival", "nothing was switched")
	h.rpm("--erase", "rival")
	output(t, h.apply(h.root, "edge"))
	h.wantActive(t, h.root, "edge")
	h.wantInstalled("open-iscsi:1", "open-iscsi")
}

func TestATarballInstallUpgradesAndRollsBackItsPackages(t *testing.T) {
	h := newELHost(t, rpmrepo.EL9("1.el9"))
	profile := profileHead + "rpm: {" + distroKeys + ", packages: [iscsi-initiator-utils, nfs-utils]}\n"
	h.buildAs("old", rke2Tag, profile)
	h.offer(rpmrepo.EL9("2.el9"))
	h.buildAs("new", nextTag, strings.Replace(profile, ", nfs-utils", ", 'bash > 1-1.el9'", 1))
	has := func(name, want string) {
		t.Helper()
		h.wantActive(t, h.root, name)
		h.wantInstalled(want, "iscsi-*", "nfs-*", "rke2-*")
		ocitest.Must(os.Stat(filepath.Join(h.root, "usr/local/bin/rke2")))
		if _, err := os.Stat(filepath.Join(h.root, "etc/dnf/plugins/versionlock.list")); err == nil {
			t.Error("a version lock was written")
		}
	}
	output(t, h.apply(h.root, "old"))
	has("old", "iscsi-initiator-utils:1.el9 nfs-utils:1.el9")
	output(t, h.apply(h.root, "new"))
	has("new", "iscsi-initiator-utils:2.el9")
	output(t, h.on(h.root, "rollback"))
	has("old", "iscsi-initiator-utils:1.el9 nfs-utils:1.el9")

	// A list that is written after the install has the packages, so the next bundle lacks them. They must stay.
	h.write("host.txt", h.rpm("-qa"))
	h.buildAs("listed", nextTag, strings.Replace(profile, "packages:", "installed: host.txt, packages:", 1))
	output(t, h.apply(h.root, "listed"))
	has("listed", "iscsi-initiator-utils:1.el9 nfs-utils:1.el9")
}

func TestPackagesGoWhenATarballInstallListsNone(t *testing.T) {
	h := newELHost(t, rpmrepo.EL9("1.el9"))
	h.buildAs("with", rke2Tag, profileHead+"rpm: {"+distroKeys+", packages: [nfs-utils]}\n")
	h.buildAs("without", nextTag, profileHead)
	h.buildAs("other", nextTag, profileHead+"rpm: {"+distroKeys+", packages: [iscsi-initiator-utils]}\n")
	if said := h.run("diff", "with", "without"); strings.Contains(said, "rke2.install") || !strings.Contains(said, "nfs-utils") {
		t.Errorf("diff says\n%s", said)
	}
	output(t, h.apply(h.root, "with"))
	h.preinstall([]rpmrepo.Spec{{Name: "user", Requires: []string{"nfs-utils"}}}, "user")
	for _, name := range []string{"other", "without"} {
		if said, err := h.apply(h.root, name).CombinedOutput(); err == nil || !strings.Contains(string(said), "nothing was switched") {
			t.Errorf("%s: got %v:\n%s", name, err, said)
		}
	}
	h.wantActive(t, h.root, "with")
	h.rpm("--erase", "user")
	output(t, h.apply(h.root, "without"))
	h.wantActive(t, h.root, "without")
	h.wantInstalled("", "nfs-utils")
	output(t, h.on(h.root, "rollback"))
	h.wantInstalled("nfs-utils:1.el9", "nfs-utils")
}
