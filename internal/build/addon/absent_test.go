package addon_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func hookPod(name, events string) string {
	return strings.Replace(pod(name, "image: reg.test/"+name+":v1"), "}", ", annotations: {helm.sh/hook: '"+events+"'}}", 1)
}

// wantTrueLock fails if the lock lists a layer that the bundle lacks, which a delta would then leave out.
func wantTrueLock(t *testing.T, built *buildtest.Built) {
	t.Helper()
	held := ocitest.Must(delta.OfArtifact(t.Context(), built.Source, built.Root))
	for _, blob := range built.Lock.Layers() {
		if !held.Holds(blob.Digest) {
			t.Errorf("the lock lists %s, which the bundle lacks", blob.Digest)
		}
	}
}

func TestAnAbsentAddonKeepsItsFileAndOnlyTheImagesOfItsDeleteHooks(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, "reg.test/before:v1", "reg.test/after:v1")
	writeChart(p, "app", pod("a", "image: reg.test/app:latest"), widget,
		hookPod("before", "pre-delete"), hookPod("after", "post-install, post-delete"), hookPod("install", "pre-install"), hookPod("test", "test"))
	p.Write("plain.yaml", hookPod("plain", "pre-delete"))
	p.Write("base.yaml", "addons: [{name: app, chart: ./app}, {name: plain, manifests: plain.yaml, namespace: tools}, {name: storage, builtin: local-path}, {name: dropped, chart: ./app}, {name: bare, chart: ./app, values: {a: b}}]")
	p.SetProfile(release + `extends: base.yaml
addons:
  - {name: app, state: absent}
  - {name: plain, state: absent}
  - {name: storage, state: absent}
  - {name: dropped, state: absent, enabled: false}
  - {name: bare, state: absent, chart: null}
  - {name: old, state: absent}`)
	built := p.MustBuild()
	wantImages(t, built, "reg.test/after:v1", "reg.test/before:v1")
	wantTrueLock(t, built)
	if len(p.Warnings) > 0 {
		t.Errorf("warned: %q", p.Warnings)
	}
	for _, image := range ocitest.Must(built.Platform(t.Context(), rke2.AMD64)).Images {
		if strings.HasPrefix(image.Ref, "reg.test/") && image.Source != "app" {
			t.Errorf("%s is for %s", image.Ref, image.Source)
		}
	}
	server := built.Extract(t, rke2.AMD64, rke2.Server)
	for _, name := range []string{"app", "plain", "storage", "bare", "old"} {
		if text := server.Read(layout.ManifestsDir + "/" + name + ".yaml"); !strings.HasPrefix(text, "#") || strings.Count(text, "\n") != 1 {
			t.Errorf("%s.yaml holds %q", name, text)
		}
	}
	if strings.Contains(server.List(layout.ManifestsDir), "dropped") || len(served(t, built, "bundler-namespace-tools.yaml")) != 1 {
		t.Errorf("the server has\n%s", server.List(layout.ManifestsDir))
	}
	if listing := ocitest.Must(p.List()); !slices.Equal(refs(listing.Images), []string{"reg.test/after:v1", "reg.test/before:v1"}) {
		t.Errorf("listed %v", listing.Images)
	}
	if again, err := p.Build(buildtest.Options{Locked: true}); err != nil || again.Root.Digest != built.Root.Digest {
		t.Errorf("a locked build: %v", err)
	}
}

func TestTheLockStaysTrueWhenAnAddonGoesAndComesBack(t *testing.T) {
	t.Parallel()
	p := project(t)
	writeChart(p, "app")
	p.SetProfile(release)
	p.MustBuild()
	for _, state := range []string{"present", "absent", "present"} {
		p.SetProfile(release + "addons: [{name: app, chart: ./app, state: " + state + "}]")
		_, err := p.Build(buildtest.Options{Locked: true})
		expect.Error(t, err, resolve.ErrStale)
		built := p.MustBuild()
		wantTrueLock(t, built)
		if pinned := built.Lock.Addon("app"); pinned.Absent != (state == "absent") || pinned.Delivered == nil {
			t.Errorf("%s: the lock has %+v", state, pinned)
		}
	}
}

func TestOnlyAbsentAddonsSeeTheAPIsOfAnAbsentOne(t *testing.T) {
	t.Parallel()
	p := project(t)
	writeChart(p, "needs", `{{ if not (.Capabilities.APIVersions.Has "example.com/v1/Widget") }}{{ fail "no widgets" }}{{ end }}`)
	p.Write("crd.yaml", widgetCRD)
	p.Write("widget.yaml", widget)
	with := func(other string) error {
		p.SetProfile(release + "addons: [{name: gives, manifests: crd.yaml, state: absent}, " + other + "]")
		_, err := p.Build(buildtest.Options{})
		return err
	}
	expect.Error(t, with("{name: needs, chart: ./needs}"), failure.Input, "no widgets")
	expect.Error(t, with("{name: uses, manifests: widget.yaml}"), failure.Input, "crd/uses/Widget/w1")
	p.Must(with("{name: needs, chart: ./needs, state: absent}"))
}

func TestADeleteHookMustNotNeedTheNetwork(t *testing.T) {
	t.Parallel()
	p := project(t, "reg.test/hook:latest")
	writeChart(p, "app", strings.Replace(hookPod("hook", "pre-delete"), ":v1", ":latest", 1))
	p.SetProfile(release + "addons: [{name: app, chart: ./app, state: absent}]")
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "pull-policy/app/Pod/hook/main")
}

func TestAnUninstallThatTakesOtherObjectsWithItIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shared}\n"
	p := project(t)
	writeChart(p, "app", widgetCRD)
	p.Write("app/crds/kept.yaml", strings.ReplaceAll(widgetCRD, "widgets", "gadgets"))
	p.Write("old.yaml", namespace)
	p.Write("new.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n")
	const absent = release + "addons:\n  - {name: app, chart: ./app, state: absent}\n  - {name: old, manifests: old.yaml, state: absent}\n"
	wantFinding(t, p, absent, "uninstall/app/CustomResourceDefinition/widgets.example.com")
	p.Write("app/templates/0.yaml", strings.Replace(widgetCRD, "}", ", annotations: {helm.sh/resource-policy: keep}}", 1))
	p.SetProfile(absent)
	p.MustBuild()

	const user = "  - {name: new, manifests: new.yaml, namespace: shared}"
	p.SetProfile(absent + user)
	p.Write("app/templates/namespace.yaml", namespace)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "Namespace/shared, and with it the add-on new", "helm.sh/resource-policy: keep")
	p.Write("app/templates/namespace.yaml", "")
	if len(served(t, p.MustBuild(), "bundler-namespace-shared.yaml")) != 1 {
		t.Error("nothing creates the namespace on a new cluster")
	}
}

func TestAnUninstallWithNoSourceIsJudgedByTheChartInTheLock(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const bare = release + "addons: [{name: app, state: absent}]\n"
	p := project(t)
	lockWith := func(template string) {
		p.Must(p.Upstream.Chart(repo, map[string]string{"Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n", "templates/a.yaml": template}))
		p.SetProfile(release + "addons: [{name: app, chart: app, repo: '" + repo + "'}]")
		p.MustBuild()
		p.Cache = t.TempDir()
	}
	lockWith("{{ if .Values.crds }}\n" + widgetCRD + "{{ end }}")
	wantFinding(t, p, bare, "uninstall/app")

	p = project(t)
	lockWith("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n")
	p.SetProfile(bare)
	p.MustBuild()
}
