package bundle_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	smallest = "rke2: {version: 1.34.3}\n"
	extras   = `
arch: [amd64, arm64]
network: {provider: cilium, multus: true}
cniPlugins: {version: 1.7.1, keep: [1.6.2]}
files: [{path: /etc/local, from: vendor.asc}, {path: /etc/cidr, content: "{{.PodCIDR}}", template: true}]
`
	byTarball = "rke2: {version: 1.34.3, config: {profile: cis, debug: true, tls-san: [a, b]}, registries: {mirrors: {a.example: {}, b.example: {}}}}" + extras
	byRPM     = "rke2: {version: 1.34.3, install: rpm}\nrpm: {os: el9, rke2Key: vendor.asc}" + extras
)

// filesUnder lists the regular files in dir and below.
func filesUnder(t *testing.T, dir string) []string {
	t.Helper()
	var paths []string
	if err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestDigestDependsOnTheProfileAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	for install, text := range map[string]string{"tarball": byTarball, "rpm": byRPM} {
		first := buildtest.New(t, text)
		want := first.MustBuild().Root.Digest
		// Each build has its own folder, cache, key and mirror address, and makes its own lock.
		same := func(t *testing.T, p *buildtest.Project) {
			t.Helper()
			if got := p.MustBuild().Root.Digest; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		t.Run(install+"/warm cache", func(t *testing.T) { same(t, first) })
		t.Run(install+"/umask and one job", func(t *testing.T) {
			// The profile's own files come first, since a copy is never more open than its source.
			p := buildtest.New(t, text)
			defer syscall.Umask(syscall.Umask(0o077))
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			p.Jobs = 1
			same(t, p)
		})
		t.Run(install+"/clock and file mirror", func(t *testing.T) {
			p := buildtest.New(t, text)
			p.Mirror, p.Jobs = "file://"+p.Upstream.Dir, 16
			// In the bubble it is the year 2000. The context makes its channel on first use, which must be outside.
			t.Context().Done()
			synctest.Test(t, func(t *testing.T) { same(t, p) })
		})
		t.Run(install+"/user", func(t *testing.T) {
			if syscall.Seteuid(65534) != nil {
				t.Skip("only root can become another user")
			}
			t.Cleanup(func() { _ = syscall.Seteuid(os.Getuid()) })
			t.Setenv("HOME", t.TempDir())
			same(t, buildtest.New(t, text))
		})
	}
}

func TestLockedBuildReadsEachByteOnceAndARebuildNone(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	for _, text := range []string{byTarball, byRPM} {
		p := buildtest.New(t, text)
		var want int64
		seen := map[string]bool{}
		for _, input := range p.MustBuild().Lock.Inputs() {
			if !seen[input.URL] {
				seen[input.URL], want = true, want+input.Size
			}
		}
		p.Cache = t.TempDir()
		p.Upstream.Reset()
		for range 2 {
			_, err := p.Build(buildtest.Options{Locked: true})
			p.Must(err)
			if p.Upstream.Bytes("") != want || p.Upstream.Requests("") != len(seen) {
				t.Errorf("read %d bytes in %d requests, want %d in %d", p.Upstream.Bytes(""), p.Upstream.Requests(""), want, len(seen))
			}
		}
	}
}

func TestCutDownloadNeverReachesABundle(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a bundle and retries a download")
	}
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.Publish(64 << 10)
	p.Upstream.Add(faults.Fault{Kind: faults.Truncate, Path: "images-core", After: 32 << 10})
	if _, err := p.Build(buildtest.Options{}); err == nil {
		t.Fatal("half an archive was taken")
	}
	p.Upstream.Reset()
	p.Upstream.Add(faults.Fault{Kind: faults.Cut, Path: "images-core", After: 20 << 10})
	p.Must(p.MustBuild().Check(t.Context()))
}

func TestDamagedCacheIsRepaired(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, byTarball)
	first := p.MustBuild()
	damage := func(which func(path string) bool) {
		t.Helper()
		for _, path := range filesUnder(t, p.Cache) {
			if which(path) && ocitest.Must(os.Stat(path)).Size() > 0 {
				ocitest.FlipByte(t, path)
			}
		}
		p.Upstream.Reset()
		again := p.MustBuild()
		if err := again.Check(t.Context()); err != nil || again.Root.Digest != first.Root.Digest {
			t.Errorf("got %s, want %s: %v", again.Root.Digest, first.Root.Digest, err)
		}
	}

	core := first.Lock.Platforms[rke2.AMD64].ImageArchives[1]
	damage(func(path string) bool { return strings.HasSuffix(path, core.Digest.Hex()) })
	if p.Upstream.Requests(core.Name()) != 1 || p.Upstream.Requests("") != 1 {
		t.Errorf("made %d requests, want one for %s", p.Upstream.Requests(""), core.Name())
	}
	damage(func(string) bool { return true })
}

func TestMemoryDoesNotGrowWithThePayload(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a large bundle")
	}
	allocated := func(payload int64) uint64 {
		p := buildtest.Empty(t)
		p.SetProfile(smallest + "network: {provider: none}")
		p.Must(p.Upstream.Release(upstream.Release{Tag: "v1.34.3+rke2r1", Sets: []rke2.ImageSet{rke2.Core}, Payload: payload}))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		built := p.MustBuild()
		p.Must(built.Check(t.Context()))
		built.Extract(t, rke2.AMD64, rke2.Server)
		runtime.ReadMemStats(&after)
		if size := ocitest.Must(built.Platform(t.Context(), rke2.AMD64)).Size(); size < payload {
			t.Fatalf("the bundle has only %d bytes", size)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	small, large := allocated(8<<20), allocated(64<<20)
	t.Logf("allocated %d KiB for 8 MiB, and %d KiB for 64 MiB", small>>10, large>>10)
	if large > small+4<<20 {
		t.Error("memory grew with the payload")
	}
}

func TestBundleNamesNothingOfTheBuildHost(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds and searches a whole bundle")
	}
	t.Parallel()
	p := buildtest.New(t, byRPM)
	built := p.MustBuild()
	for _, path := range filesUnder(t, filepath.Dir(oci.BlobPath(built.Dir, built.Root.Digest))) {
		for _, text := range []string{p.Dir, p.Cache, "127.0.0.1"} {
			if bytes.Contains(ocitest.Must(os.ReadFile(path)), []byte(text)) {
				t.Errorf("%s holds %s", path, text)
			}
		}
	}
}
