package addon_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
)

const storageProfile = release + "addons: [{name: storage, manifests: app.yaml, apiVersions: example.test/v1}]\n"

func TestANamedImageThatIsAbsentFailsTheBuildUntilItIsExcluded(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const attacher, executor = "docker.io/acme/attacher:v4.9.0", "reg.test/exec:v3"
	p := project(t, "reg.test/a:v1")
	p.Write("app.yaml", pod("a", "image: reg.test/a:v1, args: [--executor-image, 'reg.test/exec:v3'], env: [{name: CSI_ATTACHER_IMAGE, value: 'acme/attacher:v4.9.0'}]"))
	p.SetProfile(storageProfile)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, attacher, "CSI_ATTACHER_IMAGE", executor, "images.exclude")
	if listing, err := p.List(); err != nil || !slices.Contains(refs(listing.Images), attacher) || len(listing.Absent) > 0 {
		t.Errorf("listed %v, %v", listing, err)
	}
	wantWarning(t, p, "a build will fail")

	p.Registry.RefuseUnknown(http.StatusUnauthorized)
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, attacher, executor, "does not exist", "login", "images.exclude")

	p.SetProfile(storageProfile + "images: {exclude: [acme/attacher, '" + executor + "']}")
	built := p.MustBuild()
	wantImages(t, built, "reg.test/a:v1")

	built.Lock.AbsentImages = []string{attacher, executor}
	p.Must(built.Lock.Write(filepath.Join(p.Dir, buildtest.LockFile)))
	if _, err := p.Build(buildtest.Options{Locked: true}); err != nil {
		t.Errorf("entries that pin nothing made the lock stale: %v", err)
	}
	p.SetProfile(storageProfile)
	_, err = p.Build(buildtest.Options{Locked: true})
	expect.Error(t, err, resolve.ErrStale)
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, attacher, executor)

	p.Registry.Publish(attacher, images.Spec{})
	p.Registry.Publish(executor, images.Spec{})
	wantImages(t, p.MustBuild(), attacher, "reg.test/a:v1", executor)
}

func TestARefusedGuessIsDroppedAndASwitchedOffNameIsNeverRequested(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		p := project(t, "reg.test/gpu/toolkit:v1")
		p.Registry.RefuseUnknown(status)
		p.Write("app.yaml", "apiVersion: example.test/v1\nkind: Policy\nmetadata: {name: a}\nspec:\n"+
			"  toolkit: {repository: reg.test/gpu, image: toolkit, version: v1}\n"+
			"  splitter: {enabled: false, image: splitter, imagePullPolicy: Always}\n"+
			"  storage: {enabled: false, repository: reg.test/gpu, image: storage, version: v1, imagePullPolicy: Always}\n"+
			"  probe: {enabled: true, image: prober, imagePullPolicy: IfNotPresent}\n")
		p.SetProfile(storageProfile)
		wantImages(t, p.MustBuild(), "reg.test/gpu/toolkit:v1")
		wantWarning(t, p, "docker.io/library/prober:latest")
		if p.Registry.Requests("splitter") > 0 || strings.Contains(strings.Join(p.Warnings, " "), "splitter") {
			t.Errorf("a name that is switched off was taken for an image: %q", p.Warnings)
		}
	}
}

func TestARefusalNeverDropsAGuessThatIsKnownToExist(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, "reg.test/guess:v1")
	p.Write("app.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {from: 'reg.test/guess:v1'}\n")
	p.SetProfile(storageProfile)
	for _, path := range []string{"/v2/", "/manifests/sha256:"} {
		p.Registry.Add(faults.Fault{Kind: faults.Status, Path: path, Code: http.StatusForbidden})
		_, err := p.Build(buildtest.Options{})
		expect.Error(t, err, failure.Network, "reg.test/guess:v1", "proxy")
		p.Registry.Reset()
	}
	wantImages(t, p.MustBuild(), "reg.test/guess:v1")
	p.Registry.Add(faults.Fault{Kind: faults.Status, Path: "/guess/", Code: http.StatusUnauthorized})
	_, err := p.Build(buildtest.Options{Update: []string{resolve.PartImages}})
	expect.Error(t, err, failure.Network, "reg.test/guess:v1", "images.exclude")
}
