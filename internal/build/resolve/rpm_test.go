package resolve_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	rpmInstall = "rke2: {version: 1.34.3, install: rpm}\nrpm: {os: el9, rke2Key: " + buildtest.KeyFile + "}\n"
	ownRepo    = "https://rpm.rancher.io/rke2/stable/1.34/centos/9/x86_64"
	commonRepo = "https://rpm.rancher.io/rke2/stable/common/centos/9/noarch"
	serverRPM  = "rke2-server-1.34.3~rke2r1-0.el9.x86_64.rpm"
)

func vendorKey() *rpmrepo.Key { return ocitest.Must(upstream.Key()) }

func specs(version, release string, names ...string) []rpmrepo.Spec {
	var list []rpmrepo.Spec
	for _, name := range names {
		files := []rpmrepo.File{{Path: "/usr/share/" + name, Body: []byte(version)}}
		list = append(list, rpmrepo.Spec{Name: name, Version: version, Release: release, Arch: "x86_64", Files: files})
	}
	return list
}

func TestExactReleaseIsTakenFromAmongSeveral(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p, all := buildtest.New(t, rpmInstall), rke2.Packages()
	p.Must(p.Upstream.Repository(ownRepo, slices.Concat(
		specs("1.34.2~rke2r1", "0.el9", all...), specs("1.34.3~rke2r10", "0.el9", all...), specs("1.34.3~rc1~rke2r1", "0.el9", all...),
		specs("1.34.3~rke2r1", "0.el9", all...), specs("1.34.3~rke2r1", "1.el9", all...),
		specs("1.34.3~rke2r1", "2.el9", "rke2-server"), // which no rke2-common would satisfy
	), vendorKey()))
	p.Must(p.Upstream.Repository(commonRepo, []rpmrepo.Spec{{Name: "rke2-selinux", Version: "0.9"}, {Name: "rke2-selinux", Version: "0.23"}}, vendorKey()))

	node := p.MustBuild().Extract(t, rke2.AMD64, rke2.Server)
	want := `/ 0755
/keys.asc 0644
/locks/ 0755
/locks/versionlock.list 0644
/locks/versionlock.toml 0644
/locks/zypp.locks 0644
/repodata/ 0755
/repodata/filelists.xml 0644
/repodata/primary.xml 0644
/repodata/repomd.xml 0644
/rke2-agent-1.34.3~rke2r1-1.el9.x86_64.rpm 0644
/rke2-common-1.34.3~rke2r1-1.el9.x86_64.rpm 0644
/rke2-selinux-0.23-1.noarch.rpm 0644
/rke2-server-1.34.3~rke2r1-1.el9.x86_64.rpm 0644
`
	if got := strings.ReplaceAll(node.List(bundle.RepoDir), bundle.RepoDir, ""); got != want {
		t.Errorf("got\n%s", got)
	}
	if p.Upstream.Requests("rke2.linux-amd64") != 0 || p.Upstream.Requests(".rpm") != 4 {
		t.Error("more was downloaded than the four packages")
	}
}

func TestPackagesStayPinnedUntilUpdated(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, rpmInstall)
	p.MustBuild()
	p.Must(p.Upstream.Repository(commonRepo, []rpmrepo.Spec{{Name: "rke2-selinux", Version: "0.24"}}, vendorKey()))
	p.Upstream.Reset()
	p.MustBuild()
	wantRequests(t, p, 0)

	p.SetProfile(strings.Replace(rpmInstall, "el9", "el10", 1))
	_, err := p.Build(locked)
	expect.Error(t, err, resolve.ErrStale)

	p.SetProfile(rpmInstall)
	if _, err := p.Build(buildtest.Options{Update: []string{resolve.PartRPM}}); err != nil || !strings.Contains(lockText(p), "rke2-selinux-0.24") {
		t.Errorf("got %v, with the lock\n%s", err, lockText(p))
	}
}

func TestMissingPackageNamesWhatIsOnOffer(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, rpmInstall)
	p.Must(p.Upstream.Repository(commonRepo, specs("1", "1", "other"), vendorKey()))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "no rke2-selinux", commonRepo)

	p.Must(p.Upstream.Repository(ownRepo, specs("1.34.3~rke2r3", "0.el9", rke2.Packages()...), vendorKey()))
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "1.34.3~rke2r1", "[1.34.3~rke2r3]", "rpm.channel")
}

func TestBadPackageInASignedRepositoryFailsByName(t *testing.T) {
	t.Parallel()
	spec := specs("1.34.3~rke2r1", "0.el9", "rke2-agent", "rke2-common", "rke2-server")
	build := func(i int, key *rpmrepo.Key) []byte { return ocitest.Must(rpmrepo.Build(spec[i], key)) }
	altered := build(2, vendorKey())
	altered[len(altered)-10] ^= 1

	p := buildtest.New(t, rpmInstall)
	for want, server := range map[string][]byte{
		"not signed":         build(2, nil),
		"not a trusted key":  build(2, ocitest.Must(rpmrepo.NewKey("Another"))),
		"damaged or altered": altered,
	} {
		files := ocitest.Must(rpmrepo.Repository([][]byte{build(0, vendorKey()), build(1, vendorKey()), server}, vendorKey()))
		for name, data := range files {
			p.Must(p.Upstream.File(ownRepo+"/"+name, data))
		}
		_, err := p.Build(buildtest.Options{})
		expect.Error(t, err, failure.Verification, serverRPM, want)
	}
}

func TestEditedLockCannotBringInAnUnsignedPackage(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, rpmInstall)
	pinned := p.MustBuild().Lock.Platforms[rke2.AMD64].RPM.Packages[3]
	unsigned := ocitest.Must(rpmrepo.Build(specs("1.34.3~rke2r1", "0.el9", "rke2-server")[0], nil))
	p.Must(p.Upstream.File(pinned.URL, unsigned))
	pin := func(blob store.Blob) string { return fmt.Sprintf("%d\n          digest: %s", blob.Size, blob.Digest) }
	p.Write(buildtest.LockFile, strings.Replace(lockText(p), pin(pinned.Blob()), pin(store.BlobOf(unsigned)), 1))
	_, err := p.Build(locked)
	expect.Error(t, err, resolve.ErrStale, "metadata")
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, rpm.ErrUnsigned, serverRPM)
}

func TestMetadataMustBeAsItWasSigned(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, rpmInstall)
	const repomd = ownRepo + "/repodata/repomd.xml"
	signed := ocitest.Must(os.ReadFile(p.Upstream.Path(repomd)))
	p.Must(p.Upstream.File(repomd, bytes.Replace(signed, []byte("</repomd>"), []byte("<!-- edited --></repomd>"), 1)))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, rpm.ErrAltered, repomd)

	p.Must(p.Upstream.File(repomd, signed))
	p.Must(os.Remove(p.Upstream.Path(repomd + ".asc")))
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, repomd+" is not signed")
	if n := p.Upstream.Requests(".rpm"); n != 0 {
		t.Errorf("%d packages were requested on the word of bad metadata", n)
	}
}

func TestDownloadedKeyMustHaveRanchersFingerprint(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: 1.34.3, install: rpm}\nrpm: {os: el9}")
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, vendorKey().Fingerprint(), rke2.KeyFingerprint, "rpm.rke2Key")
}
