package resolve_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	distroRepo = "https://distro.example.com/x86_64"
	hasAll     = "bash\niptables-nft\npolicycoreutils\nlibselinux-utils\nselinux-policy-targeted\ncontainer-selinux\n"
)

func distroKey() *rpmrepo.Key { return ocitest.Must(upstream.DistributionKey()) }

func withDistro(more string) string {
	return "rke2: {version: 1.34.3, install: rpm}\nrpm:\n  os: el9\n  rke2Key: " + buildtest.KeyFile + "\n" +
		"  repos: [{name: base, url: 'https://distro.example.com/$basearch', key: 'https://distro.example.com/key', fingerprint: " + distroKey().Fingerprint() + "}]\n  " + more + "\n"
}

// wantDependencies compares the pinned packages, apart from Rancher's four.
func wantDependencies(t *testing.T, built *buildtest.Built, want string) {
	t.Helper()
	var got []string
	own := 0
	for _, pkg := range built.Lock.Platforms[rke2.AMD64].RPM.Packages {
		if strings.HasPrefix(pkg.Name, "rke2-") {
			own++
		} else {
			got = append(got, pkg.Name+strings.TrimSuffix(fmt.Sprint(pkg.Roles), "[]"))
		}
	}
	if strings.Join(got, " ") != want || own != 4 {
		t.Errorf("got %d of Rancher's packages and %s, want %s", own, got, want)
	}
}

func TestClosureIsBundledAndALockedBuildReadsNoMetadata(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, withDistro("packages: [jq]"))
	wantDependencies(t, p.MustBuild(), "bash container-selinux glibc iptables-libs iptables-nft jq[server agent] libselinux-utils policycoreutils selinux-hll selinux-policy selinux-policy-targeted")
	p.Cache = t.TempDir()
	p.Upstream.Reset()
	if _, err := p.Build(locked); err != nil || p.Upstream.Requests("repodata") != 0 {
		t.Errorf("got %v after %d requests for metadata", err, p.Upstream.Requests("repodata"))
	}
}

func TestInstalledPackagesAreNotFetched(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, withDistro(""))
	p.Write("host.txt", hasAll+"jq\nrke2-server\nrke2-selinux\n")
	p.SetProfile(withDistro("packages: [jq]\n  installed: host.txt"))
	wantDependencies(t, p.MustBuild(), "")
	if p.Upstream.Requests(".rpm") != 4 || p.Upstream.Requests("filelists") != 0 {
		t.Error("more was downloaded than Rancher's four packages")
	}
	p.Write("host.txt", hasAll)
	_, err := p.Build(locked)
	expect.Error(t, err, resolve.ErrStale)
}

func TestUnmetDependencyFailsEvenWithoutRepositories(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, withDistro(""))
	p.Write("host.txt", "bash-5-1.x86_64\n provides /bin/sh\niptables\npolicycoreutils\nlibselinux-utils\nselinux-policy-base\ncontainer-selinux-3:2.1-1.noarch\n")
	p.SetProfile(strings.Replace(rpmInstall, "os:", "installed: host.txt, os:", 1))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "rke2-server-1.34.3~rke2r1-0.el9.x86_64 needs rke2-common", "which needs rke2-selinux",
		"which needs container-selinux >= 3:2.191.0-1, which nothing provides; the host has only version 3:2.1-1", "rpm.repos", "rpm.installed")
}

func TestEarlierChoicesOutliveAChangeOfProfile(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, withDistro(""))
	p.MustBuild()
	newer := rpmrepo.Spec{Name: "bash", Version: "6", Provides: []string{"/bin/sh"}}
	p.Must(p.Upstream.Repository(distroRepo, append(upstream.Distribution(rke2.AMD64), newer), distroKey()))
	p.SetProfile(withDistro("packages: [jq]"))
	if p.MustBuild(); strings.Contains(lockText(p), "bash-6") {
		t.Error("adding jq upgraded bash")
	}
	if _, err := p.Build(buildtest.Options{Update: []string{resolve.PartRPM}}); err != nil || !strings.Contains(lockText(p), "bash-6") {
		t.Errorf("an update kept the old bash: %v", err)
	}
}

func TestRepositoryIsHeldToItsOwnKey(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, withDistro(""))
	p.Must(p.Upstream.Repository(distroRepo, upstream.Distribution(rke2.AMD64), vendorKey()))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, "repomd.xml", "not a trusted key")

	p.Must(os.Remove(p.Upstream.Path(distroRepo + "/repodata/repomd.xml.asc")))
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, ".rpm", "not a trusted key", "rpm.repos")

	p.Must(p.Upstream.File("https://distro.example.com/key", vendorKey().Public()))
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, vendorKey().Fingerprint(), distroKey().Fingerprint())
}

func TestLocalPackageMustBeSignedAndIsPinned(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p, mine := buildtest.New(t, withDistro("")), ocitest.Must(rpmrepo.NewKey("Mine"))
	build := func(version string, key *rpmrepo.Key) {
		p.Write("tool.rpm", string(ocitest.Must(rpmrepo.Build(rpmrepo.Spec{Name: "tool", Version: version, Requires: []string{"jq"}}, key))))
	}
	p.Write("host.txt", hasAll+"glibc\n")
	p.Write("mine.asc", string(mine.Public()))
	const settings = "packages: [./tool.rpm]\n  installed: host.txt"
	p.SetProfile(withDistro(settings))
	build("1", nil)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, rpm.ErrUnsigned, "tool")
	build("1", mine)
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, "rpm.keys")

	p.SetProfile(withDistro(settings + "\n  keys: [mine.asc]"))
	wantDependencies(t, p.MustBuild(), "jq tool[server agent]")
	p.Cache = t.TempDir()
	_, err = p.Build(locked)
	p.Must(err)
	build("2", mine)
	_, err = p.Build(locked)
	expect.Error(t, err, resolve.ErrStale)
}
