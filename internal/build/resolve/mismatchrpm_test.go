package resolve_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func TestAFileThatDisagreesWithRepodataIsBlamedOnIt(t *testing.T) {
	t.Parallel()
	for path, list := range map[string]string{serverRPM: "list of packages", "primary": "repomd.xml"} {
		p := buildtest.New(t, rpmInstall)
		p.Upstream.Add(faults.Fault{Kind: faults.FlipBit, Path: path, After: 100})
		_, err := p.Build(buildtest.Options{})
		wantLockUnblamed(t, err, "upstream's own "+list)
	}
}

func TestAPrunedDownloadThatHasChangedGetsTheRemedyOfItsPart(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest+plugins+"files:\n"+tool("/a", "one"))
	p.Must(p.Upstream.File(toolURL, []byte("one")))
	pinned := p.MustBuild().Lock.Platforms[rke2.AMD64]
	for digest, want := range map[store.Digest]string{
		pinned.Tarball.Digest: "--update rke2`", pinned.CNIPlugins[0].Digest: "--update cniPlugins`", pinned.Files[0].Digest: "that the profile gives",
	} {
		p.MustBuild()
		p.Must(os.Remove(filepath.Join(p.Cache, "blobs", "sha256", digest.Hex())))
		p.Upstream.Add(faults.Fault{Kind: faults.FlipBit, After: 1})
		_, err := p.Build(locked)
		expect.Error(t, err, failure.Verification, want)
		p.Upstream.Reset()
	}
}

func TestARegistrysLongWaitEndsTheBuildBeforeTheLargeDownloads(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest+"images: {include: [registry.example.com/shop:v1]}")
	p.Registry.Add(faults.Fault{Kind: faults.Status, Code: http.StatusTooManyRequests, RetryAfter: "21600"})
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, "wait of 6h")
	if asked, archives := p.Registry.Requests(""), p.Upstream.Requests(".tar."); asked != 1 || archives > 0 {
		t.Errorf("%d requests to the registry, and %d for archives", asked, archives)
	}
}
