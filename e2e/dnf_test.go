//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/rpm/solve"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestDNFInstallsTheServerFromTheBundleAlone(t *testing.T) {
	tools := newRPMTools(t)
	need(t, "dnf")
	if os.Geteuid() != 0 {
		t.Skip("dnf installs only as root")
	}
	vendor, distro := tools.newKey("Vendor", "rsa2048"), tools.newKey("Distribution", "rsa2048")
	own := func(name string, requires ...string) rpmrepo.Spec {
		return rpmrepo.Spec{Name: name, Version: "1.34.3~rke2r1", Release: "0.el9", Arch: "x86_64", Requires: requires, Files: []rpmrepo.File{{Path: "/usr/bin/" + name}}}
	}
	const common = "rke2-common = 1.34.3~rke2r1-0.el9"
	agent := own("rke2-agent", common)
	agent.Conflicts = []string{"rke2-server"}
	policy := rpmrepo.Spec{Name: "rke2-selinux", Requires: []string{"/bin/sh", "policycoreutils", "selinux-policy-base", "container-selinux >= 3:2.191.0"}}
	published := t.TempDir()
	publish := func(address string, key gpgKey, specs ...rpmrepo.Spec) {
		var packages [][]byte
		for _, spec := range specs {
			packages = append(packages, tools.sign(tools.build(spec), key))
		}
		if err := os.CopyFS(upstream.Site{Dir: published}.Path(address), os.DirFS(tools.repository(packages, &key))); err != nil {
			t.Fatal(err)
		}
	}
	publish(releaseRepo, vendor, own("rke2-server", common), agent, own("rke2-common", "rke2-selinux", "iptables"))
	publish(commonRepo, vendor, policy)
	publish("https://distro.example.com/os", distro, upstream.Distribution(rke2.AMD64)...)

	bundled := func(installed string) string {
		w := newWorkspace(t)
		if err := os.CopyFS(w.upstream.Dir, os.DirFS(published)); err != nil {
			t.Fatal(err)
		}
		w.write("vendor.asc", string(vendor.Public))
		w.write("distro.asc", string(distro.Public))
		w.write("host.txt", installed)
		return w.extracted(strings.Replace(rpmProfile, "os: el9", "os: el9, installed: host.txt, repos: [{name: os, url: 'https://distro.example.com/os', key: distro.asc}]", 1))
	}
	packagesIn := func(tree string) []string {
		names := ocitest.Must(filepath.Glob(filepath.Join(tree, bundle.RepoDir, "*.rpm")))
		for i, name := range names {
			names[i] = strings.TrimSuffix(filepath.Base(name), ".rpm")
		}
		return names
	}

	tree, root, config := bundled(""), t.TempDir(), t.TempDir()
	settings := string(tools.read(filepath.Join(tree, "etc/yum.repos.d/bundler.repo")))
	tools.write(config, "bundler.repo", []byte(strings.ReplaceAll(settings, "file://", "file://"+tree)))
	tools.run("dnf", "-y", "--noplugins", "--config", tools.write(config, "dnf.conf", []byte("[main]\n")), "--setopt=reposdir="+config,
		"--installroot", root, "--releasever=9", "--forcearch=x86_64", "install", "rke2-server")

	got := strings.Fields(tools.run("rpm", "--root", root, "-qa"))
	isKey := func(name string) bool { return strings.HasPrefix(name, "gpg-pubkey-") }
	if !slices.ContainsFunc(got, isKey) {
		t.Error("dnf imported no key, so it checked no signature")
	}
	want := slices.DeleteFunc(packagesIn(tree), func(name string) bool { return strings.HasPrefix(name, "rke2-agent") })
	if got = slices.Sorted(slices.Values(slices.DeleteFunc(got, isKey))); !slices.Equal(got, want) || len(want) < 10 {
		t.Errorf("dnf installed %v, want %v", got, want)
	}
	tools.read(filepath.Join(root, "usr/bin/rke2-server"))

	if !strings.Contains(string(tools.read("../docs/reference/profile.md")), "rpm -qa --qf '"+solve.QueryFormat+"'") {
		t.Error("the manual does not give the command that is tested here")
	}
	for _, query := range [][]string{{"-qa", "--qf", solve.QueryFormat}, {"-qa"}} {
		if rest := packagesIn(bundled(tools.run("rpm", append([]string{"--root", root}, query...)...))); len(rest) != 4 {
			t.Errorf("with the list of rpm %v the bundle holds %v, want only Rancher's four", query, rest)
		}
	}
}
