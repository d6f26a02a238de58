package upstream_test

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

const (
	tag  = "v1.34.3+rke2r1"
	core = "rke2-images-core.linux-amd64.tar.zst"
)

func assetURL(tag, name string) string { return ocitest.Must(rke2.ParseVersion(tag)).AssetURL(name) }

func publish(t *testing.T, release upstream.Release) *upstream.Server {
	t.Helper()
	server := upstream.Start(t)
	if err := server.Release(release); err != nil {
		t.Fatal(err)
	}
	return server
}

func asset(server *upstream.Server, tag, name string) []byte {
	return ocitest.Must(os.ReadFile(server.Path(assetURL(tag, name))))
}

func checksums(data []byte) map[string]string {
	sums := map[string]string{}
	for line := range strings.Lines(string(data)) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		sums[name] = sum
	}
	return sums
}

func TestTheSameCallsPublishTheSameBytes(t *testing.T) {
	if testing.Short() {
		t.Skip("slow: it publishes a whole site twice")
	}
	t.Parallel()
	digests := func() map[string]store.Digest {
		server := publish(t, upstream.Release{Tag: tag, Payload: 1000, Arches: []rke2.Arch{rke2.AMD64, rke2.ARM64}})
		ocitest.Must(server.Packages(upstream.Packages{Tags: []string{tag}}))
		if err := server.CNIPlugins("1.7.1", rke2.AMD64, nil); err != nil {
			t.Fatal(err)
		}
		all, tree := map[string]store.Digest{}, os.DirFS(server.Dir)
		err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				all[name] = store.BlobOf(ocitest.Must(fs.ReadFile(tree, name))).Digest
			}
			return err
		})
		if err != nil || len(all) == 0 {
			t.Fatalf("%d files: %v", len(all), err)
		}
		return all
	}
	if first, second := digests(), digests(); !maps.Equal(first, second) {
		t.Errorf("first %v\nthen %v", first, second)
	}
}

func TestChecksumsNameTheRealLinuxAssetsAndNoInventedOne(t *testing.T) {
	t.Parallel()
	theirs := checksums(realdata.Read(t, "rke2/"+tag+"/sha256sum-amd64.txt"))
	ours := checksums(asset(publish(t, upstream.Release{Tag: tag}), tag, "sha256sum-amd64.txt"))
	for name := range ours {
		if theirs[name] == "" {
			t.Errorf("the real release has no %s", name)
		}
	}
	for name := range theirs {
		if ours[name] == "" && strings.Contains(name, "linux") {
			t.Errorf("the stand-in has no %s", name)
		}
	}
}

func TestCoreStartsWithItsManifestAndHoldsTheRuntimeAndThePayload(t *testing.T) {
	t.Parallel()
	const payload = 1 << 20
	server := publish(t, upstream.Release{Tag: tag, Sets: []rke2.ImageSet{rke2.Core}, Payload: payload, RuntimeOf: "v1.34.3+rke2r3"})
	data := asset(server, tag, core)
	if len(data) < payload || len(data) > payload+payload/10 {
		t.Errorf("%d bytes for a payload of %d", len(data), payload)
	}
	if got, want := store.BlobOf(data).Digest.Hex(), checksums(asset(server, tag, "sha256sum-amd64.txt"))[core]; got != want {
		t.Errorf("digest %s, listed as %s", got, want)
	}
	images := ocitest.Must(archive.ScanImages(bytes.NewReader(data), core, rke2.MaxWindow)).Images
	if !slices.Equal(images[0].RepoTags, []string{"rancher/rke2-runtime:v1.34.3-rke2r3"}) {
		t.Errorf("the first image is %v", images[0].RepoTags)
	}
	plain := ocitest.Must(archive.DecompressWithin(bytes.NewReader(data), core, rke2.MaxWindow))
	defer plain.Close()
	if first := ocitest.Must(tar.NewReader(plain).Next()); first.Name != "manifest.json" {
		t.Errorf("the first member is %s", first.Name)
	}
}

func TestBrokenArchivesAreBrokenAsAsked(t *testing.T) {
	t.Parallel()
	for want, release := range map[string]upstream.Release{
		"window":           {Window: 64 << 20},
		"no manifest.json": {Without: []string{"manifest.json"}},
	} {
		release.Tag, release.Sets = tag, []rke2.ImageSet{rke2.Core}
		release.Payload = 1 << 20 // zstd declares no window for a single block
		data := asset(publish(t, release), tag, core)
		if _, err := archive.ScanImages(bytes.NewReader(data), core, rke2.MaxWindow); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestIngressControllersSwapPlacesAt136(t *testing.T) {
	t.Parallel()
	for tag, want := range map[string][2]string{
		"v1.35.7+rke2r1": {"nginx-ingress-controller", "traefik"},
		"v1.36.3+rke2r1": {"traefik", "ingress-nginx"},
	} {
		server := publish(t, upstream.Release{Tag: tag})
		inCore := string(asset(server, tag, "rke2-images-core.linux-amd64.txt"))
		apart := string(asset(server, tag, "rke2-images-"+want[1]+".linux-amd64.txt"))
		if !strings.Contains(inCore, want[0]) || strings.Contains(inCore, apart) {
			t.Errorf("%s has in core:\n%sand apart:\n%s", tag, inCore, apart)
		}
	}
}

func TestAssetsRedirectOnLoopbackAndHonourRange(t *testing.T) {
	t.Parallel()
	server := publish(t, upstream.Release{Tag: tag})
	request := ocitest.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+strings.TrimPrefix(assetURL(tag, core), "https:/"), nil))
	request.Header.Set("Range", "bytes=10-19")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := ocitest.Must(io.ReadAll(response.Body)); !bytes.Equal(got, asset(server, tag, core)[10:20]) {
		t.Errorf("%s: %q", response.Status, got)
	}
	if before := response.Request.Response; before == nil || before.StatusCode != http.StatusFound {
		t.Error("there was no 302")
	}
	if requests := server.Requests(core); requests != 1 {
		t.Errorf("counted %d requests", requests)
	}
}

func TestServerAndDirectoryAreBothMirrors(t *testing.T) {
	t.Parallel()
	server := publish(t, upstream.Release{Tag: tag})
	if err := server.Channel("stable", tag); err != nil {
		t.Fatal(err)
	}
	server.Add(faults.Fault{Kind: faults.Cut, Path: core, After: 100, Times: 1})
	want := store.BlobOf(asset(server, tag, core))
	for _, mirror := range []string{server.Mirror(), "*=file://" + server.Dir} {
		options := fetch.Options{Mirrors: []fetch.Mirror{ocitest.Must(fetch.ParseMirror(mirror))}}
		fetcher := ocitest.Must(fetch.New(ocitest.Must(store.Open(t.TempDir())), options))
		if got, err := fetcher.Get(t.Context(), fetch.Item{URL: assetURL(tag, core), Digest: want.Digest}); err != nil || got != want {
			t.Errorf("%s: %v, %v", mirror, got, err)
		}
		if got, err := fetcher.Redirect(t.Context(), rke2.Channel("stable").URL()); err != nil || !strings.HasSuffix(got, "/releases/tag/"+tag) {
			t.Errorf("%s: stable is %q, %v", mirror, got, err)
		}
	}
	if requests, sent := server.Requests(core), server.Bytes(core); requests != 2 || sent != want.Size {
		t.Errorf("a download that was cut once took %d requests and %d of %d bytes", requests, sent, want.Size)
	}
}
