package addon_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	tag     = "v1.35.7+rke2r1"
	release = "rke2: {version: " + tag + "}\n"
	repo    = "https://charts.example.com"
)

// project has the release published, and the given images.
func project(t *testing.T, refs ...string) *buildtest.Project {
	p := buildtest.New(t, release)
	for _, ref := range refs {
		p.Registry.Publish(ref, images.Spec{})
	}
	return p
}

// writeChart puts a chart with these templates in a folder of the project.
func writeChart(p *buildtest.Project, name string, templates ...string) {
	p.Write(name+"/Chart.yaml", "apiVersion: v2\nname: "+name+"\nversion: 1.0.0\n")
	for i, text := range templates {
		p.Write(fmt.Sprintf("%s/templates/%d.yaml", name, i), text)
	}
}

func pod(name, container string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + "}\nspec:\n  containers:\n    - {name: main, " + container + " }\n"
}

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true}]}
`

const widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w1}\n"

func wantImages(t *testing.T, built *buildtest.Built, want ...string) {
	t.Helper()
	var got []string
	for _, image := range built.Lock.Images {
		got = append(got, image.Ref)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the lock pins %q, want %q", got, want)
	}
}

func wantWarning(t *testing.T, p *buildtest.Project, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(p.Warnings, "\n"), text) {
		t.Errorf("no warning says %q: %q", text, p.Warnings)
	}
}

func refs(uses []addon.Use) []string {
	var all []string
	for _, use := range uses {
		if use.Source != addon.SourceRKE2 {
			all = append(all, use.Ref)
		}
	}
	return slices.Compact(all)
}

func TestServersGetTheManifestsAndEveryNodeTheImages(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t)
	p.Registry.Generate(images.Spec{})
	p.Must(p.Upstream.Chart(repo, upstream.AppChart("web", "1.2.0+up3", "reg.test/web:v1")))
	p.Must(p.Upstream.File("https://example.com/pod.yaml", []byte(pod("far", "image: reg.test/far:v1"))))
	p.Write("plain/a.yaml", "\ufeff"+strings.ReplaceAll(pod("near", "image: rancher/mirrored-pause:3.6"), "\n", "\r\n"))
	p.SetProfile(release + `network: {mtu: 1400}
addons:
  - {name: web, repo: "` + repo + `", chart: web, version: 1.2.0+up3, namespace: apps}
  - {name: plain, namespace: tools, manifests: [./plain, "https://example.com/pod.yaml"]}
images: {include: [redis]}`)
	built := p.MustBuild()
	p.Must(built.Check(t.Context()))
	wantImages(t, built, "docker.io/library/redis:latest", "reg.test/far:v1", "reg.test/web:v1")

	server, agent := built.Extract(t, rke2.AMD64, rke2.Server), built.Extract(t, rke2.AMD64, rke2.Agent)
	const want = "/ 0755\n/bundler-namespace-tools.yaml 0600\n/plain.yaml 0600\n/rke2-canal-config.yaml 0600\n/web.yaml 0600\n"
	if got := strings.ReplaceAll(server.List(layout.ManifestsDir), layout.ManifestsDir, ""); got != want {
		t.Errorf("the server has\n%s", got)
	}
	if !strings.Contains(agent.List(layout.ImagesDir), "bundler-images.linux-amd64.") || strings.Contains(agent.List("/var"), "manifests") {
		t.Errorf("the agent has\n%s", agent.List("/var"))
	}
	if got := server.Read(layout.ManifestsDir + "/rke2-canal-config.yaml"); !strings.Contains(got, "retry") || !strings.Contains(got, "1400") {
		t.Errorf("the provider's settings are\n%s", got)
	}
	resource := ocitest.Must(kube.Parse("web.yaml", []byte(server.Read(layout.ManifestsDir+"/web.yaml"))))[0]
	published := ocitest.Must(os.ReadFile(p.Upstream.Path(built.Lock.Addon("web").Chart.URL)))
	if resource.Text("spec", "chartContent") != base64.StdEncoding.EncodeToString(published) || resource.Text("spec", "failurePolicy") != "retry" {
		t.Errorf("the HelmChart is %v", resource.Fields)
	}

	p.Upstream.Reset()
	p.Registry.Reset()
	if again, err := p.Build(buildtest.Options{Locked: true}); err != nil || again.Root.Digest != built.Root.Digest || p.Upstream.Requests("")+p.Registry.Requests("") > 0 {
		t.Errorf("a rebuild: %v, with %d requests", err, p.Upstream.Requests("")+p.Registry.Requests(""))
	}
	p.Cache = t.TempDir()
	p.Registry.Publish("reg.test/web:v1", images.Spec{Layers: []string{"moved"}})
	if cold, err := p.Build(buildtest.Options{Locked: true}); err != nil || cold.Root.Digest != built.Root.Digest {
		t.Errorf("a cold build after a tag moved: %v", err)
	}
	if updated, err := p.Build(buildtest.Options{Update: []string{"web"}}); err != nil || updated.Root.Digest == built.Root.Digest {
		t.Errorf("an update did not follow the tag: %v", err)
	}
}

func TestAChangedValueLeavesTheChartsLayerAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, "reg.test/a:v1")
	writeChart(p, "app", pod("a", "image: reg.test/a:v1"))
	noise := make([]byte, 300<<10)
	ocitest.Must(rand.NewChaCha8([32]byte{}).Read(noise))
	p.Write("app/files/noise", string(noise))
	sizes := map[string]int64{}
	var changed int64
	for _, value := range []string{"1", "2"} {
		p.SetProfile(release + "addons: [{name: app, chart: ./app, values: {n: " + value + "}}]")
		changed = 0
		for _, layer := range ocitest.Must(p.MustBuild().Platform(t.Context(), rke2.AMD64)).Layers {
			changed += layer.Size - sizes[string(layer.Digest)]
			sizes[string(layer.Digest)] = layer.Size
		}
	}
	if changed == 0 || changed > 4<<10 {
		t.Errorf("%d bytes of layers changed", changed)
	}
}

func TestIncludeAndExcludeSurviveAChartBump(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, "reg.test/web:v1", "reg.test/web:v2", "reg.test/extra:1")
	p.SetProfile(release)
	p.MustBuild()
	for _, n := range []string{"1", "2"} {
		files := upstream.AppChart("web", n+".0.0", "reg.test/web:v"+n)
		files["templates/debug.yaml"] = pod("debug", "image: 'busybox:"+n+"'")
		p.Must(p.Upstream.Chart(repo, files))
		p.SetProfile(release + "addons: [{name: web, repo: '" + repo + "', chart: web, version: " + n + ".0.0}]\nimages: {include: [reg.test/extra:1], exclude: [busybox, 'typo/*']}")
		_, err := p.Build(buildtest.Options{Locked: true})
		expect.Error(t, err, resolve.ErrStale)
		wantImages(t, p.MustBuild(), "reg.test/extra:1", "reg.test/web:v"+n)
		wantWarning(t, p, "typo/* matches no image")
	}
}

func TestOnlyAGuessThatDoesNotExistIsDropped(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, "reg.test/a:v1", "reg.test/solver:v1")
	p.Write("pod.yaml", pod("a", "image: reg.test/a:v1, args: [--solver-image=reg.test/solver:v1], env: [{name: OTHER, value: 'reg.test/gone:v1'}]"))
	p.SetProfile(release + "addons: [{name: app, manifests: pod.yaml}]")

	p.Registry.Add(faults.Fault{Kind: faults.Status, Path: "/gone/", Code: 503})
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, "reg.test/gone:v1", "images.exclude")
	if listing, err := p.List(); err != nil || !slices.Contains(refs(listing.Images), "reg.test/gone:v1") {
		t.Errorf("a failure shrank the list: %v, %v", listing, err)
	}

	p.Registry.Reset()
	wantImages(t, p.MustBuild(), "reg.test/a:v1", "reg.test/solver:v1")
	wantWarning(t, p, "reg.test/gone:v1")
	p.Registry.Reset()
	if _, err := p.Build(buildtest.Options{Locked: true}); err != nil || p.Registry.Requests("") > 0 {
		t.Errorf("the lock did not remember: %v", err)
	}

	p.Write("pod.yaml", pod("a", "image: reg.test/gone:v1")+"---\n"+pod("b", "image: reg.test/typo:v1"))
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Network, "reg.test/gone:v1", "Pod/a", "reg.test/typo:v1", "Pod/b")
}

func TestHooksAreBundledButTestHooksAndLookAlikesAreNeverRequested(t *testing.T) {
	t.Parallel()
	p := project(t, "reg.test/pre-delete:v1", "reg.test/pre-install:v1", "reg.test/upgrade-only:v1")
	hook := func(name string) string {
		return strings.Replace(pod(name, "image: reg.test/"+name+":v1, env: [{name: DB, value: 'db:5432'}]"), "}", ", annotations: {helm.sh/hook: "+name+"}}", 1)
	}
	writeChart(p, "app", hook("pre-install"), hook("pre-delete"), hook("test"), "{{ if .Release.IsUpgrade }}\n"+pod("u", "image: reg.test/upgrade-only:v1")+"{{ end }}",
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: 'system:auth-delegator'}")
	p.SetProfile(release + "addons: [{name: app, chart: ./app}]")
	if listing, err := p.List(); err != nil || !slices.Equal(refs(listing.TestOnly), []string{"reg.test/test:v1"}) || p.Upstream.Requests(".tar")+p.Registry.Requests("") > 0 {
		t.Errorf("listed %v, %v", listing, err)
	}
	wantImages(t, p.MustBuild(), "reg.test/pre-delete:v1", "reg.test/pre-install:v1", "reg.test/upgrade-only:v1")
	if n := p.Registry.Requests("/test/") + p.Registry.Requests("/db/") + p.Registry.Requests("/system/"); n > 0 {
		t.Errorf("%d needless requests", n)
	}
}

func TestAChartSeesTheAPIsOfOtherAddonsInAnyOrder(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, "reg.test/with:v1", "reg.test/without:v1")
	writeChart(p, "needs", `{{ if not (.Capabilities.APIVersions.Has "example.com/v1/Widget") }}{{ fail "no widgets" }}{{ end }}`+widget)
	writeChart(p, "adapts", pod("a", `image: {{ ternary "reg.test/with:v1" "reg.test/without:v1" (.Capabilities.APIVersions.Has "example.com/v1") }}`))
	writeChart(p, "gives", widgetCRD)

	p.SetProfile(release + "addons: [{name: needs, chart: ./needs}]")
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "add-on needs", "no widgets")
	p.SetProfile(release + "addons: [{name: needs, chart: ./needs, apiVersions: example.com/v1/Widget}]")
	p.MustBuild()
	p.SetProfile(release + "addons: [{name: needs, chart: ./needs}, {name: adapts, chart: ./adapts}, {name: gives, chart: ./gives}]")
	wantImages(t, p.MustBuild(), "reg.test/with:v1", "reg.test/without:v1")
}

func TestEachFindingFailsTheBuildUntilItIsWaivedByName(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	for name, objects := range map[string]string{
		"pull-policy/app/Pod/a/main":    pod("a", "image: reg.test/a:latest"),
		"platform/reg.test/armonly:v1":  pod("a", "image: reg.test/armonly:v1"),
		"crd/app/Widget/w1":             widget,
		"provider/app/CAPIProvider/aws": "apiVersion: turtles-capi.cattle.io/v1alpha1\nkind: CAPIProvider\nmetadata: {name: aws}\n",
	} {
		t.Run(name, func(t *testing.T) {
			p := project(t, "reg.test/a:latest")
			p.Registry.Publish("reg.test/armonly:v1", images.Spec{Arches: []string{"arm64"}})
			p.Write("app.yaml", objects)
			text := release + "addons: [{name: app, manifests: app.yaml, apiVersions: turtles-capi.cattle.io/v1alpha1}]\n"
			for _, waivers := range []string{"", "waive: [" + name[:len(name)-1] + "]"} {
				p.SetProfile(text + waivers)
				_, err := p.Build(buildtest.Options{})
				expect.Error(t, err, failure.Input, "waive: "+name)
			}
			p.SetProfile(text + "waive: [" + name + ", crd/other]")
			p.MustBuild()
			wantWarning(t, p, "crd/other matches no finding")

			p.SetProfile(text)
			_, err := p.Build(buildtest.Options{Locked: true})
			expect.Error(t, err, failure.Input, "waive: "+name)
		})
	}
}

func TestASiteRegistryServesAlways(t *testing.T) {
	t.Parallel()
	p := project(t, "reg.test/a:v1")
	p.Write("app.yaml", pod("a", "image: reg.test/a:v1, imagePullPolicy: Always"))
	for mirrored, serves := range map[string]bool{"reg.test": true, "'*'": true, "docker.io": false} {
		p.SetProfile("rke2: {version: " + tag + ", registries: {mirrors: {" + mirrored + ": {endpoint: 'https://site.test'}}}}\naddons: [{name: app, manifests: app.yaml}]")
		if _, err := p.Build(buildtest.Options{}); (err == nil) != serves {
			t.Errorf("with a mirror of %s: %v", mirrored, err)
		}
	}
}

func TestRKE2sOwnChartsMustFindTheirImages(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const shipped, newer = "rancher/mirrored-cilium-cilium:v1.18.4", "rancher/mirrored-cilium-cilium:v1.18.5"
	const cilium = release + "network: {provider: cilium}\n"
	withChart := func(image string) *buildtest.Project {
		p := buildtest.Empty(t)
		p.Registry.Generate(images.Spec{})
		p.Must(p.Upstream.Release(upstream.Release{Tag: tag, Charts: map[string][]byte{"rke2-cilium": ocitest.Must(upstream.PackChart(upstream.AppChart("rke2-cilium", "1.0.0", image)))}}))
		p.SetProfile(cilium)
		return p
	}

	p := withChart(newer)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "docker.io/"+newer, "images.include")
	if _, err := os.Stat(filepath.Join(p.Dir, buildtest.LockFile)); err == nil {
		t.Error("the release was locked all the same")
	}
	p.SetProfile(cilium + "images: {include: [" + newer + "]}")
	wantImages(t, p.MustBuild(), "docker.io/"+newer)

	p = withChart(shipped)
	wantImages(t, p.MustBuild())
	p.SetProfile(release + "network: {provider: cilium, values: {image: reg.test/patched:v1}}")
	wantImages(t, p.MustBuild(), "reg.test/patched:v1")
	p.Write("tune.yaml", "apiVersion: helm.cattle.io/v1\nkind: HelmChartConfig\nmetadata: {name: rke2-cilium, namespace: kube-system}\nspec: {valuesContent: 'image: reg.test/tuned:v1'}")
	p.SetProfile("rke2: {version: " + tag + ", config: {pause-image: reg.test/pause:1}}\nnetwork: {provider: cilium}\naddons: [{name: tune, manifests: tune.yaml}]")
	wantImages(t, p.MustBuild(), "reg.test/pause:1", "reg.test/tuned:v1")
	p.SetProfile(release + "network: {provider: cilium, mtu: 1400}\naddons: [{name: tune, manifests: tune.yaml}]")
	_, err = p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "move its values to network.values")
}

func TestADownloadedManifestStaysAsItWasLocked(t *testing.T) {
	t.Parallel()
	const address = "https://example.com/a.yaml"
	p := project(t)
	p.Must(p.Upstream.File(address, []byte(widgetCRD)))
	p.SetProfile(release + "addons: [{name: crds, manifests: '" + address + "'}]")
	p.MustBuild()
	p.Must(p.Upstream.File(address, []byte(strings.Replace(widgetCRD, "v1,", "v2,", 1))))
	p.Cache = t.TempDir()
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Verification, "--update crds")
	if _, err := p.Build(buildtest.Options{Update: []string{"crds"}}); err != nil {
		t.Error(err)
	}
}

func TestAChartInsideAManifestIsRenderedToo(t *testing.T) {
	t.Parallel()
	p := project(t, "reg.test/set:v1")
	archive := ocitest.Must(upstream.PackChart(upstream.AppChart("web", "1.0.0", "reg.test/default:v1")))
	p.Write("web.yaml", "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: web}\n"+
		"spec: {valuesContent: 'image: reg.test/values:v1', set: {image: reg.test/set:v1}, chartContent: "+base64.StdEncoding.EncodeToString(archive)+"}")
	p.SetProfile(release + "addons: [{name: web, manifests: web.yaml}]\nimages: {exclude: [reg.test/values]}")
	built := p.MustBuild()
	wantImages(t, built, "reg.test/set:v1")
	if listing := ocitest.Must(p.List()); !slices.ContainsFunc(listing.Images, func(use addon.Use) bool { return strings.HasPrefix(use.FoundAt, "Deployment/web") }) {
		t.Errorf("the chart was not rendered: %v", listing.Images)
	}
}
