package resolve_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	shopRepo    = "https://charts.example.com"
	shopArchive = shopRepo + "/charts/shop-1.0.0.tgz"
	settingsURL = "https://example.com/settings.yaml"
)

func shopChart(note string) map[string]string {
	return map[string]string{"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", "templates/settings.yaml": settingsManifest(note)}
}

func settingsManifest(note string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, namespace: default}, data: {note: " + note + "}}\n"
}

// wantLockUnblamed checks a failed verification that an update of the lock would not mend.
func wantLockUnblamed(t *testing.T, err error, texts ...string) {
	t.Helper()
	expect.Error(t, err, failure.Verification, texts...)
	for _, wrong := range []string{"the lock", "--update", "new checksum"} {
		if strings.Contains(fmt.Sprint(err), wrong) {
			t.Errorf("%q is in: %v", wrong, err)
		}
	}
}

func TestAStaleDigestInAnIndexIsBlamedOnTheIndex(t *testing.T) {
	t.Parallel()
	replaced := ocitest.Must(upstream.PackChart(shopChart("replaced")))
	for name, c := range map[string]struct {
		addon, advice string
		follow        func(*buildtest.Project)
	}{
		"a chart": {"repo: '" + shopRepo + "', chart: shop, version: 1.0.0", "`chart: " + shopArchive + "`", func(p *buildtest.Project) {
			p.SetProfile(smallest + "addons: [{name: shop, chart: " + shopArchive + ", version: 1.0.0}]")
		}},
		"a dependency": {"chart: ./top", "download " + shopArchive + " into the charts/ directory", func(p *buildtest.Project) {
			p.Write("top/charts/shop-1.0.0.tgz", string(replaced))
		}},
	} {
		for _, hasLock := range []bool{false, true} {
			t.Run(fmt.Sprint(name, hasLock), func(t *testing.T) {
				t.Parallel()
				p := buildtest.New(t, smallest)
				p.Write("top/Chart.yaml", "apiVersion: v2\nname: top\nversion: 1.0.0\ndependencies: [{name: shop, version: 1.0.0, repository: '"+shopRepo+"'}]")
				p.SetProfile(smallest + "addons: [{name: shop, " + c.addon + "}]")
				p.Must(p.Upstream.Chart(shopRepo, shopChart("first")))
				if hasLock {
					p.MustBuild()
					p.Cache = t.TempDir()
				}
				p.Must(p.Upstream.File(shopArchive, replaced))
				_, err := p.Build(buildtest.Options{})
				if hasLock {
					expect.Error(t, err, failure.Verification, "not the one that the lock pins", "--update shop`")
				} else {
					wantLockUnblamed(t, err, "index.yaml disagrees with its archive", c.advice, "mirrored at")
				}
				_, err = p.Build(buildtest.Options{Update: []string{"shop"}})
				wantLockUnblamed(t, err, "index.yaml disagrees with its archive", c.advice)
				c.follow(p)
				p.MustBuild()
			})
		}
	}
}

func TestAFileThatDisagreesWithUpstreamsChecksumsIsBlamedOnThem(t *testing.T) {
	t.Parallel()
	for address, list := range map[string]string{
		ocitest.Must(rke2.ParseVersion(tag)).AssetURL(rke2.TarballAsset(rke2.AMD64)): "upstream's own sha256sum-amd64.txt",
		rke2.CNIPluginsURL("1.7.1", rke2.AMD64):                                      "upstream's own cni-plugins-linux-amd64-v1.7.1.tgz.sha256",
	} {
		p := buildtest.New(t, smallest+plugins)
		p.Must(p.Upstream.File(address, []byte("other")))
		_, err := p.Build(buildtest.Options{})
		wantLockUnblamed(t, err, list)
	}
}

func TestAFileThatDisagreesWithTheProfileIsBlamedOnIt(t *testing.T) {
	t.Parallel()
	first, second := settingsManifest("first"), settingsManifest("second")
	for name, section := range map[string]string{
		"a manifest": "addons: [{name: shop, manifests: [{url: %q, sha256: %q}]}]",
		"a file":     "files: [{path: /etc/shop.yaml, url: %q, sha256: %q}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := buildtest.New(t, smallest+fmt.Sprintf(section, settingsURL, store.BlobOf([]byte(first)).Digest))
			for range 2 { // The first round has no lock, and leaves one for the second.
				p.Cache = t.TempDir()
				p.Must(p.Upstream.File(settingsURL, []byte(second)))
				_, err := p.Build(buildtest.Options{})
				wantLockUnblamed(t, err, "edge.yaml:2", "the sha256 that the profile gives")
				p.Must(p.Upstream.File(settingsURL, []byte(first)))
				p.MustBuild()
			}
		})
	}
}

func TestAManifestThatOnlyTheLockPinsIsBlamedOnTheLock(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest+"addons: [{name: shop, manifests: ['"+settingsURL+"']}]")
	p.Must(p.Upstream.File(settingsURL, []byte(settingsManifest("first"))))
	p.MustBuild()
	p.Cache = t.TempDir()
	p.Must(p.Upstream.File(settingsURL, []byte(settingsManifest("other"))))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, "not the one that the lock pins", "--update shop`")
	_, err = p.Build(buildtest.Options{Update: []string{"shop"}})
	p.Must(err)
}

func TestAnArchiveThatDisagreesWithLockedChecksumsIsMendedByAnUpdate(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.MustBuild()
	p.Publish(1000)
	p.SetProfile(smallest + "network: {provider: cilium}")
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, "sha256sum-amd64.txt that the lock pins", "--update rke2`")
	_, err = p.Build(buildtest.Options{Update: []string{"rke2"}})
	p.Must(err)
}
