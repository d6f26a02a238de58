package resolve_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	tag      = "v1.34.3+rke2r1"
	smallest = "rke2: {version: 1.34.3}\n"
	plugins  = "cniPlugins: {version: 1.7.1}\n"
	toolURL  = "https://example.com/tool"
)

var locked = buildtest.Options{Locked: true}

func tool(path, content string) string {
	return fmt.Sprintf("- {path: %s, url: %q, sha256: %q}\n", path, toolURL, store.BlobOf([]byte(content)).Digest)
}

func lockText(p *buildtest.Project) string {
	return string(ocitest.Must(os.ReadFile(filepath.Join(p.Dir, buildtest.LockFile))))
}

func wantRequests(t *testing.T, p *buildtest.Project, want int) {
	t.Helper()
	if got := p.Upstream.Requests(""); got != want {
		t.Errorf("made %d requests, want %d", got, want)
	}
}

func TestLockedRefusesEachKindOfChangeWithoutARequest(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	files := "files:\n" + tool("/a", "one")
	p := buildtest.New(t, smallest+plugins+files)
	p.Must(p.Upstream.File(toolURL, []byte("one")))
	_, err := p.Build(locked)
	expect.Error(t, err, failure.Input, "--locked needs")
	p.MustBuild()
	before := lockText(p)
	p.Upstream.Reset()

	for name, text := range map[string]string{
		"version":         "rke2: {version: 1.34.4}\n" + plugins + files,
		"release":         "rke2: {version: 1.34.3, release: rke2r3}\n" + plugins + files,
		"channel":         "rke2: {version: stable}\n" + plugins + files,
		"install":         rpmInstall + plugins + files,
		"ingress":         "rke2: {version: 1.34.3, config: {ingress-controller: traefik}}\n" + plugins + files,
		"architecture":    smallest + plugins + files + "arch: [amd64, arm64]",
		"provider":        smallest + plugins + files + "network: {provider: cilium}",
		"no provider":     smallest + plugins + files + "network: {provider: none}",
		"plugins":         smallest + files + "cniPlugins: {version: 1.8.0}",
		"kept plugins":    smallest + files + "cniPlugins: {version: 1.7.1, keep: [1.6.2]}",
		"no plugins":      smallest + files,
		"file's digest":   smallest + plugins + "files:\n" + tool("/a", "two"),
		"no file":         smallest + plugins,
		"file's location": smallest + plugins + strings.Replace(files, "/tool", "/other", 1),
	} {
		t.Run(name, func(t *testing.T) {
			p.SetProfile(text)
			_, err := p.Build(locked)
			expect.Error(t, err, resolve.ErrStale)
		})
	}

	p.SetProfile("rke2: {version: v1.34.3+rke2r1, config: {debug: true}}\n" + plugins + "files:\n" + tool("/b", "one"))
	if _, err := p.Build(locked); err != nil || lockText(p) != before {
		t.Errorf("a change that needs no download: %v, with the lock\n%s", err, lockText(p))
	}
	wantRequests(t, p, 0)
}

func TestOnlyWhatTheProfileChangedIsResolvedAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := buildtest.New(t, smallest+plugins)
	before := p.MustBuild().Lock.Platforms[rke2.AMD64]

	p.SetProfile(smallest + "network: {provider: calico}\ncniPlugins: {version: 1.8.0, keep: [1.7.1]}")
	p.Publish(0)
	p.Upstream.Reset()
	after := p.MustBuild().Lock.Platforms[rke2.AMD64]
	if p.Upstream.Requests("rke2-images-calico") != 1 || p.Upstream.Requests("v1.8.0.tgz") != 2 {
		t.Error("the new inputs were not fetched once each")
	}
	wantRequests(t, p, 3)
	if *after.Tarball != *before.Tarball || after.CNIPlugins[0] != before.CNIPlugins[0] || !reflect.DeepEqual(after.ImageArchives[1], before.ImageArchives[1]) {
		t.Errorf("pins moved from %+v to %+v", before, after)
	}

	edited := lockText(p)
	p.Must(os.Remove(filepath.Join(p.Dir, buildtest.LockFile)))
	if p.MustBuild(); lockText(p) != edited {
		t.Errorf("the lock depends on its history:\n%s\nafresh:\n%s", edited, lockText(p))
	}
}

func TestChannelStaysPinnedUntilUpdated(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const next = "v1.34.3+rke2r3"
	p := buildtest.New(t, smallest)
	p.SetProfile("rke2: {version: stable}")
	p.Must(p.Upstream.Channel("stable", tag))
	p.MustBuild()
	p.Must(p.Upstream.Release(upstream.Release{Tag: next}))
	p.Must(p.Upstream.Channel("stable", next))

	for _, step := range []struct {
		update []string
		want   string
	}{{nil, tag}, {[]string{resolve.PartCNIPlugins}, tag}, {[]string{resolve.PartRKE2}, next}, {nil, next}} {
		built, err := p.Build(buildtest.Options{Update: step.update})
		p.Must(err)
		if got := built.Lock.RKE2; got.Version.String() != step.want || got.Channel != "stable" {
			t.Errorf("updating %v: got %v", step.update, got)
		}
	}
	_, err := p.Build(buildtest.Options{Update: []string{"cni"}})
	expect.Error(t, err, failure.Input, resolve.PartCNIPlugins)
}

func TestFileSwappedWithItsChecksumIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	for part, swap := range map[string]func(*upstream.Server) error{
		resolve.PartRKE2: func(s *upstream.Server) error { return s.Release(upstream.Release{Tag: tag, Payload: 1000}) },
		resolve.PartCNIPlugins: func(s *upstream.Server) error {
			return s.CNIPlugins("1.7.1", rke2.AMD64, map[string][]byte{"bridge": []byte("other")})
		},
	} {
		t.Run(part, func(t *testing.T) {
			p := buildtest.New(t, smallest+plugins)
			first := p.MustBuild()
			p.Must(swap(p.Upstream))
			p.Cache = t.TempDir()
			_, err := p.Build(buildtest.Options{})
			expect.Error(t, err, failure.Verification, "not the one that the lock pins", "--update")

			_, err = p.Build(buildtest.Options{Update: []string{resolve.All}})
			expect.Error(t, err, failure.Verification, "has changed since it was locked", "--update "+part)

			updated, err := p.Build(buildtest.Options{Update: []string{part}})
			p.Must(err)
			if updated.Root.Digest == first.Root.Digest || !strings.Contains(strings.Join(p.Warnings, "\n"), "has changed since it was locked") {
				t.Errorf("the update gave %s, with warnings %q", updated.Root.Digest, p.Warnings)
			}
		})
	}
}

func TestArchiveAddedLaterIsHeldToTheFirstChecksums(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.MustBuild()
	p.Publish(1000)
	p.SetProfile(smallest + "network: {provider: cilium}")
	for name, cache := range map[string]string{"rke2-images-cilium": p.Cache, "sha256sum-amd64.txt": t.TempDir()} {
		p.Cache = cache
		_, err := p.Build(buildtest.Options{})
		expect.Error(t, err, failure.Verification, name)
	}
}

func TestOneAddressCannotHaveTwoDigests(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest)
	for _, content := range []string{"one", "two"} {
		p.Must(p.Upstream.File(toolURL, []byte(content)))
		p.SetProfile(smallest + "files:\n" + tool("/a", content))
		p.MustBuild()
	}
	p.SetProfile(smallest + "files:\n" + tool("/a", "one") + tool("/b", "two"))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "edge.yaml:4", "edge.yaml:3")
}

func TestImageArchivesFollowTheRelease(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	for version, want := range map[string]string{"1.35.7": "[[cilium] [core] [multus] [traefik]]", "1.36.3": "[[cilium] [core] [multus]]"} {
		p := buildtest.New(t, "rke2: {version: "+version+", config: {ingress-controller: traefik}}\nnetwork: {provider: cilium, multus: true}")
		platform := p.MustBuild().Lock.Platforms[rke2.AMD64]
		var sets [][]rke2.ImageSet
		for _, archive := range platform.ImageArchives {
			sets = append(sets, archive.Sets)
		}
		if fmt.Sprint(sets) != want || !strings.Contains(fmt.Sprint(platform.RKE2Images()), "docker.io/rancher/hardened-traefik:") {
			t.Errorf("%s: got %v with %v", version, sets, platform.RKE2Images())
		}
	}
}

func TestReleaseThatCouldNotStartIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	for want, c := range map[string]struct {
		release upstream.Release
		kind    failure.Kind
	}{
		"rke2-runtime:v1.34.3-rke2r1": {upstream.Release{Tag: tag, RuntimeOf: "v1.34.3+rke2r3"}, failure.Verification},
		"zstd window":                 {upstream.Release{Tag: tag, Window: 64 << 20, Payload: 1 << 20}, failure.Verification},
		"no manifest.json":            {upstream.Release{Tag: tag, Without: []string{"manifest.json"}}, failure.Verification},
		"no bin/rke2":                 {upstream.Release{Tag: tag, Without: []string{"bin/rke2"}}, failure.Verification},
		"no canal images":             {upstream.Release{Tag: tag, Sets: []rke2.ImageSet{rke2.Core}}, failure.Input},
		"check rke2.version":          {upstream.Release{Tag: "v1.34.3+rke2r3"}, failure.Network},
	} {
		p := buildtest.Empty(t)
		p.SetProfile(smallest)
		p.Must(p.Upstream.Release(c.release))
		_, err := p.Build(buildtest.Options{})
		expect.Error(t, err, c.kind, want)
	}
}

func TestAnAddonThatLosesItsLocalManifestKeepsItsLock(t *testing.T) {
	t.Parallel()
	const address = "https://example.com/a.yaml"
	p := buildtest.New(t, smallest)
	p.Must(p.Upstream.File(address, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")))
	p.Write("b.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}")
	p.SetProfile(smallest + "addons: [{name: app, manifests: ['" + address + "', b.yaml]}]")
	p.MustBuild()
	before := lockText(p)
	p.SetProfile(smallest + "addons: [{name: app, manifests: ['" + address + "']}]")
	for _, options := range []buildtest.Options{locked, {}} {
		if _, err := p.Build(options); err != nil || lockText(p) != before {
			t.Errorf("%+v gives %v and the lock\n%s", options, err, lockText(p))
		}
	}
}
