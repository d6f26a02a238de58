package addon_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/imagelist"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const listURL = "https://vendor.test/v1/images.txt"

func TestALocalListIsBundledLessWhatIsExcluded(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, "docker.io/acme/shell:v1")
	p.Registry.Publish("docker.io/acme/wins:v1", images.Spec{Arches: []string{"windows/amd64/"}})
	p.Write("base/vendor.txt", "# all\r\nacme/shell:v1 core\r\nacme/optional:v1\r\nacme/wins:v1\r\nrancher/rke2-runtime:"+strings.ReplaceAll(tag, "+", "-"))
	p.Write("base/base.yaml", "images: {lists: [vendor.txt]}")
	const extending = release + "extends: base/base.yaml\n"
	p.SetProfile(extending)
	if listed := fmt.Sprint(ocitest.Must(p.List()).Images); !strings.Contains(listed, "images.lists: base/vendor.txt:2") {
		t.Errorf("listed %s", listed)
	}
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, "acme/optional:v1", "base/vendor.txt:3", "images.exclude")
	p.SetProfile(extending + "images: {exclude: [acme/optional]}")
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "base/vendor.txt:4", "images.exclude")
	p.SetProfile(extending + "images: {exclude: [acme/optional, acme/win*]}")
	wantImages(t, p.MustBuild(), "docker.io/acme/shell:v1")
}

func TestADownloadedListStaysAsItWasLocked(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	first, second := []byte("reg.test/a:v1\n"), []byte("reg.test/b:v1\n")
	p := project(t, "reg.test/a:v1", "reg.test/b:v1")
	p.SetProfile(release)
	p.MustBuild()
	p.Must(p.Upstream.File(listURL, first))
	p.SetProfile(release + "images: {lists: ['" + listURL + "']}")
	_, err := p.Build(buildtest.Options{Locked: true})
	expect.Error(t, err, resolve.ErrStale, listURL)

	built := p.MustBuild()
	pin := store.BlobOf(first)
	if lists := built.Lock.ImageLists; len(lists) != 1 || lists[0].Blob() != pin || slices.Contains(built.Lock.Layers(), pin) {
		t.Errorf("the lock pins %v", lists)
	}
	for _, layer := range ocitest.Must(built.Platform(t.Context(), rke2.AMD64)).Layers {
		if layer.Digest == pin.Digest {
			t.Error("the list is a layer")
		}
	}

	p.Must(p.Upstream.File(listURL, second))
	p.Upstream.Reset()
	p.Registry.Reset()
	wantImages(t, ocitest.Must(p.Build(buildtest.Options{Locked: true})), "reg.test/a:v1")
	if n := p.Upstream.Requests("") + p.Registry.Requests(""); n > 0 {
		t.Errorf("a locked build made %d requests", n)
	}
	p.Cache = t.TempDir()
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, "--update images")
	wantImages(t, ocitest.Must(p.Build(buildtest.Options{Update: []string{resolve.PartImages}})), "reg.test/b:v1")

	p.SetProfile(release + "images: {lists: [{url: '" + listURL + "', sha256: " + string(pin.Digest) + "}]}")
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, "correct its sha256")
	p.Must(p.Upstream.File(listURL, first))
	wantImages(t, p.MustBuild(), "reg.test/a:v1")
}

func TestWhatIsNoListOfImagesIsRefused(t *testing.T) {
	t.Parallel()
	p := project(t)
	p.Must(p.Upstream.File(listURL, []byte("\n<html>\n<body>Sign in</body>\n")))
	p.Write("bad.txt", "acme/a:1\nAcme/B C\n")
	p.Write("huge.txt", strings.Repeat("#", imagelist.MaxSize+1))
	for item, want := range map[string]string{
		"'" + listURL + "'":                      listURL + ":2: this is a web page",
		"bad.txt":                                "bad.txt:2: ",
		"huge.txt":                               "limit of 4.0 MiB",
		"gone.txt":                               "there is no",
		"'.'":                                    "not a regular file",
		"'https://me:hunter2@vendor.test/a'":     "password",
		"{url: 'https://a.test/a?key=hunter2'}":  "credential",
		"{sha256: abc}":                          "give the list's URL",
		"'oci://vendor.test/list'":               "https://",
		"{url: '" + listURL + "', sha256: beef}": "not a SHA-256",
	} {
		p.SetProfile(release + "images: {lists: [" + item + "]}")
		_, err := p.List()
		expect.Error(t, err, failure.Input, want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("leaked: %v", err)
		}
	}
}
