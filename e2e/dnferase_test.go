//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

// rpmInstall publishes RKE2's packages, and returns a function that gives a profile with more keys under rpm.
func (h elHost) rpmInstall() func(keys string) string {
	h.write("vendor.asc", string(ocitest.Must(h.upstream.Packages(upstream.Packages{Tags: []string{rke2Tag, nextTag}, Dependencies: true}))))
	return func(keys string) string {
		return strings.Replace(rpmProfile, "os: el9", distroKeys+", "+keys, 1)
	}
}

func TestAnRPMInstallKeepsWhatANewListOfInstalledPackagesHas(t *testing.T) {
	h := newELHost(t, rpmrepo.EL9("1.el9"))
	profile := h.rpmInstall()
	h.buildAs("first", rke2Tag, profile("packages: [nfs-utils, iptables-nft]"))
	output(t, h.apply(h.root, "first"))

	// The bundle holds neither package. RKE2 needs iptables-nft, although the profile has stopped naming it.
	h.write("host.txt", h.rpm("-qa"))
	h.buildAs("listed", nextTag, profile("packages: [nfs-utils], installed: host.txt"))
	output(t, h.apply(h.root, "listed"))
	h.wantActive(t, h.root, "listed")
	h.wantInstalled("iptables-nft:1.el9 nfs-utils:1.el9", "nfs-*", "iptables-nft")

	// The package could not be put back by a rollback to the bundle that lacks it.
	h.buildAs("dropped", nextTag, profile("installed: host.txt"))
	output(t, h.apply(h.root, "dropped"))
	h.wantInstalled("nfs-utils:1.el9", "nfs-*")
	h.rpm("--erase", "nfs-utils")
	h.buildAs("again", nextTag, profile("packages: [nfs-utils, iscsi-initiator-utils], installed: host.txt"))
	if said, err := h.apply(h.root, "again").CombinedOutput(); err == nil || !strings.Contains(string(said), "this node lacks nfs-utils") {
		t.Errorf("apply ends with %v, and says\n%s", err, said)
	}
	h.wantActive(t, h.root, "dropped")
	if said := ocitest.Must(h.on(h.root, "rollback").CombinedOutput()); !strings.Contains(string(said), "this node lacks nfs-utils") {
		t.Errorf("rollback says\n%s", said)
	}
}

func TestADroppedPackageStaysForANewOneThatNeedsItAndYieldsToARival(t *testing.T) {
	h := newELHost(t, []rpmrepo.Spec{{Name: "lib"}, {Name: "tool", Requires: []string{"lib"}}, {Name: "rival", Conflicts: []string{"tool"}}})
	apply := func(name, keys, want string) {
		t.Helper()
		h.buildAs(name, rke2Tag, profileHead+"rpm: {"+distroKeys+", "+keys+"}\n")
		output(t, h.apply(h.root, name))
		h.wantActive(t, h.root, name)
		h.wantInstalled(want, "lib", "tool", "rival")
	}
	apply("first", "packages: [lib]", "lib:1")
	h.write("host.txt", h.rpm("-qa"))
	apply("second", "packages: [tool], installed: host.txt", "lib:1 tool:1")
	apply("third", "packages: [rival]", "lib:1 rival:1")
}

func TestOnlyPackagesThatBundlerInstalledAreRemoved(t *testing.T) {
	h := newELHost(t, rpmrepo.EL9("2.el9"))
	h.preinstall(rpmrepo.EL9("1.el9"), "nfs-utils coreutils-single")
	h.buildAs("without", rke2Tag, profileHead)
	h.buildAs("with", rke2Tag, profileHead+"rpm: {"+distroKeys+", packages: [nfs-utils, iscsi-initiator-utils]}\n")
	h.buildAs("later", nextTag, profileHead)
	want := func(want string) {
		t.Helper()
		h.wantInstalled(want, "nfs-*", "iscsi-*")
	}
	output(t, h.apply(h.root, "without"))
	output(t, h.apply(h.root, "with"))
	want("iscsi-initiator-utils:2.el9 nfs-utils:2.el9")
	output(t, h.on(h.root, "rollback"))
	want("nfs-utils:2.el9")
	output(t, h.apply(h.root, "with"))
	output(t, h.apply(h.root, "later"))
	want("nfs-utils:2.el9")

	// The state that the first release wrote does not say who installed a package.
	output(t, h.on(h.root, "rollback"))
	state := filepath.Join(h.root, "var/lib/bundler/state/state.json")
	record := regexp.MustCompile(`,\s*"addedPackages": \[[^]]*\]`)
	ocitest.Must(0, os.WriteFile(state, record.ReplaceAll(ocitest.Must(os.ReadFile(state)), nil), 0o600))
	if said := ocitest.Must(h.apply(h.root, "later").CombinedOutput()); !strings.Contains(string(said), "iscsi-initiator-utils, which stays") {
		t.Errorf("apply says\n%s", said)
	}
	want("iscsi-initiator-utils:2.el9 nfs-utils:2.el9")
}
