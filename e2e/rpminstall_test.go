//go:build e2e

package e2e

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
)

const (
	rpmProfile  = profileHead + "  install: rpm\nrpm: {os: el9, rke2Key: vendor.asc}\n"
	releaseRepo = "https://rpm.rancher.io/rke2/stable/1.34/centos/9/x86_64"
	commonRepo  = "https://rpm.rancher.io/rke2/stable/common/centos/9/noarch"
	serverRPM   = "rke2-server-1.34.3~rke2r1-0.el9.x86_64"
)

func TestRPMInstallFromRealRepositories(t *testing.T) {
	tools := newRPMTools(t)
	vendor, foreign := tools.newKey("Vendor", "rsa2048"), tools.newKey("Foreign", "rsa2048")
	build := func(name, version, release, arch string) []byte {
		return tools.build(rpmrepo.Spec{
			Name: name, Version: version, Release: release, Arch: arch,
			Files: []rpmrepo.File{{Path: "/usr/share/rke2/" + name, Body: []byte(version)}},
		})
	}
	release := func(name, version string) []byte { return build(name, version, "0.el9", "x86_64") }
	unsigned := release("rke2-server", "1.34.3~rke2r1")
	server, newer := tools.sign(unsigned, vendor), tools.sign(release("rke2-server", "1.34.3~rke2r3"), vendor)
	agent, common := tools.sign(release("rke2-agent", "1.34.3~rke2r1"), vendor), tools.sign(release("rke2-common", "1.34.3~rke2r1"), vendor, "--rpmv3")
	selinux := tools.sign(build("rke2-selinux", "0.23", "1.el9", "noarch"), vendor)

	// The metadata is always made and signed afresh, so only the package's own signature can give it away.
	offering := func(t *testing.T, server []byte) *workspace {
		w := newWorkspace(t)
		w.write("vendor.asc", string(vendor.Public))
		for address, packages := range map[string][][]byte{releaseRepo: {server, agent, common, newer}, commonRepo: {selinux}} {
			if err := os.CopyFS(w.upstream.Path(address), os.DirFS(tools.repository(packages, &vendor))); err != nil {
				t.Fatal(err)
			}
		}
		return w
	}

	t.Run("signed", func(t *testing.T) {
		root := offering(t, server).extracted(rpmProfile)
		got := map[string][]byte{}
		db := tools.trusting(tools.read(filepath.Join(root, bundle.RepoKeys)))
		for _, file := range ocitest.Must(filepath.Glob(filepath.Join(root, bundle.RepoDir, "*.rpm"))) {
			got[filepath.Base(file)] = tools.read(file)
			if accepted, report := db.accepts(tools.read(file)); !accepted {
				t.Errorf("rpmkeys refuses %s under the bundle's keys:\n%s", file, report)
			}
		}
		want := map[string][]byte{
			serverRPM + ".rpm":                           server,
			"rke2-agent-1.34.3~rke2r1-0.el9.x86_64.rpm":  agent,
			"rke2-common-1.34.3~rke2r1-0.el9.x86_64.rpm": common,
			"rke2-selinux-0.23-1.el9.noarch.rpm":         selinux,
		}
		if !maps.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("the tree holds %v, want the published %v", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	})

	altered := bytes.Clone(server)
	altered[len(altered)-1] ^= 1
	for name, test := range map[string]struct {
		pkg    []byte
		reason string
	}{
		"unsigned":    {unsigned, "not signed"},
		"foreign key": {tools.sign(unsigned, foreign), foreign.Signer[24:]},
		"altered":     {altered, "altered"},
	} {
		t.Run(name, func(t *testing.T) {
			w := offering(t, test.pkg)
			w.refuses(w.buildArgs(rpmProfile), serverRPM, test.reason)
			if _, err := os.Stat(w.path("out/oci")); err == nil {
				t.Error("the failed build left a bundle")
			}
		})
	}

	t.Run("metadata edited after signing", func(t *testing.T) {
		w := offering(t, server)
		address := releaseRepo + "/repodata/repomd.xml"
		edited := bytes.Replace(tools.read(w.upstream.Path(address)), []byte("<revision>"), []byte("<revision>1"), 1)
		if err := w.upstream.File(address, edited); err != nil {
			t.Fatal(err)
		}
		w.refuses(w.buildArgs(rpmProfile), address, "altered")
	})
}
