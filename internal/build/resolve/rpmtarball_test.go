package resolve_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func besideTarball(more string) string {
	return strings.NewReplacer(", install: rpm", "", "  rke2Key: "+buildtest.KeyFile+"\n", "").Replace(withDistro(more))
}

func TestATarballInstallTakesPackagesAndNothingOfRanchers(t *testing.T) {
	t.Parallel()
	p := buildtest.Empty(t)
	p.Write("host.txt", "bash\n")
	text := besideTarball("packages: [jq, /bin/sh]\n  installed: host.txt")
	p.SetProfile(text)
	p.Publish(0)
	built := p.MustBuild()
	platform := ocitest.Must(built.Platform(t.Context(), rke2.AMD64))
	has := func(part string) bool {
		return slices.ContainsFunc(platform.Entries, func(e bundle.Entry) bool { return strings.Contains(e.Path, part) })
	}
	if got := platform.RPM; len(got.Bundled()) != 2 || got.Packages[1].Name != "jq" || len(got.Packages[1].Roles) != 2 || got.Packages[2].Name != "bash" {
		t.Errorf("got %+v", got)
	}
	if platform.RKE2.Install != rke2.Tarball || !has("/usr/local/bin/rke2") || !has("/repo/jq-") || has("/repo/locks") || p.Upstream.Requests("rpm.rancher.io") > 0 || len(p.Warnings) > 0 {
		t.Errorf("got %+v, and the warnings %q", platform.Config, p.Warnings)
	}
	if sbom := ocitest.Must(platform.Document(t.Context(), bundle.SBOMType)); !strings.Contains(string(sbom), "pkg:rpm/base/jq@") {
		t.Errorf("the SBOM lacks jq: %s", sbom)
	}

	p.SetProfile(strings.Replace(text, "1.34.3", "1.34.4", 1))
	p.Publish(0)
	p.Upstream.Reset()
	if p.MustBuild(); p.Upstream.Requests("repodata") > 0 {
		t.Error("an upgrade of RKE2 chose the packages again")
	}

	p.Write("host.txt", "bash\njq\n")
	p.MustBuild()
	_, err := p.Build(locked)
	p.Must(err)
}

func TestATarballInstallRefusesASecondRKE2(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, besideTarball("packages: [jq]"))
	p.Write("own.rpm", string(ocitest.Must(rpmrepo.Build(rpmrepo.Spec{Name: "rke2-common"}, distroKey()))))
	p.SetProfile(besideTarball("packages: [./own.rpm]"))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "own.rpm would be a second RKE2")

	p.SetProfile(besideTarball("packages: [rke2-server >= 1]"))
	_, _, err = profile.Load(filepath.Join(p.Dir, buildtest.ProfileFile))
	expect.Error(t, err, failure.Input, "second RKE2")
}

func TestADiskTakesPackagesButNoKernelModules(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several disks")
	}
	t.Parallel()
	const disk = "\nos: {base: ./base.tar, login: none}"
	p := buildtest.New(t, besideTarball("packages: [tool]")+disk)
	p.Write("base.tar", string(fakeos.Tar(rke2.AMD64)))
	kmod := rpmrepo.Spec{Name: "kmod-x", Files: []rpmrepo.File{{Path: "/usr/lib/modules/" + fakeos.KernelVersion + "/extra/x.ko"}}}
	p.Must(p.Upstream.Repository(distroRepo, append(rpmrepo.Kernel("", "2.el9"), kmod, rpmrepo.Spec{Name: "tool"}), distroKey()))
	_, err := p.Build(buildtest.Options{Disk: true})
	p.Must(err)
	for name, want := range map[string]string{"kernel-modules-extra": "6.12.0-2.el9.x86_64, which is not the base's", "kmod-x": "depmod"} {
		p.SetProfile(besideTarball("packages: ["+name+"]") + disk)
		_, err = p.Build(buildtest.Options{Disk: true})
		expect.Error(t, err, failure.Input, "disk/modules/"+name, want)
	}
}
