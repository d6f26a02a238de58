package sites_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

func TestAnUpgradedChartTakesTheOldSiteFileOnlyIfTheBundleHasItsImages(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		values, template string
		// needs is what a bundle built without the site lacks, or "" if that serves the site too.
		needs string
	}{
		"no image":                      {values: "{note: hello}"},
		"a value that equals a tag":     {values: "{note: '1.0', sidecar: {tag: '1.0'}}"},
		"a part that is turned on":      {values: "{sidecar: {enabled: true}}", needs: "reg.test/sidecar:1.0"},
		"a tag":                         {values: "{image: {tag: '0.9'}}", needs: "reg.test/app:0.9"},
		"the tag that the chart had":    {values: "{image: {tag: 1.0}}", needs: "reg.test/app:1.0"},
		"the same tag for another part": {values: "{sidecar: {enabled: true, tag: '1.0'}}", needs: "reg.test/sidecar:1.0"},
		"a variant":                     {values: "{image: {variant: alpine}}", needs: "reg.test/app:1.0-alpine"},
		"a tag that gets a variant":     {values: "{image: {tag: '0.9', variant: alpine}}", needs: "reg.test/app:0.9-alpine"},
		"a numbered variant":            {values: "{image: {variant: 16}}", needs: "reg.test/app:1.0-16"},
		"a repository":                  {values: "{image: {repository: reg.test/fork}}", needs: "reg.test/fork:1.0"},
		"required values":               {values: "{address: a}", template: needsAddress},
		"required values and a part":    {values: "{address: a, sidecar: {enabled: true}}", template: needsAddress, needs: "reg.test/sidecar:1.0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, plainProfile+withSites)
			f.Write("app/templates/check.yaml", c.template)
			f.values("berlin", c.values)
			f.values("oslo", "{address: b}")
			old := f.build().sites["berlin"]
			f.chart("app", "2.0")
			if err := old.Suits(f.build().config); err != nil {
				t.Errorf("the bundle that was built with the site: %v", err)
			}
			f.remove("sites/berlin.yaml")
			if err := old.Suits(f.build().config); c.needs != "" {
				expect.Error(t, err, failure.Input, "site berlin", c.needs)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestARenewedSiteFileNeedsTheVeryImageFromTheSameChart(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites+"images: {include: ['reg.test/sidecar:0.5']}")
	f.site("berlin", "")
	running := f.build()
	f.values("berlin", "{sidecar: {enabled: true}}")
	expect.Error(t, f.build().sites["berlin"].Suits(running.config), failure.Input, "reg.test/sidecar:1.0")
}

func TestASiteFileOutlastsChangesToTheProfilesValuesAndRelease(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("berlin", "network: {podCIDR: 10.9.0.0/16}\naddons: [{name: app, values: {sidecar: {enabled: true}}}]")
	f.Write("app/templates/kubectl.yaml", `{{ if .Values.kubectl }}
{apiVersion: v1, kind: Pod, metadata: {name: k}, spec: {containers: [{name: k, image: "reg.test/kubectl:{{ .Capabilities.KubeVersion.Version | splitList "+" | first }}"}]}}
{{ end }}`)
	f.values("oslo", "{kubectl: true}")
	first := f.build()
	f.Must(f.Upstream.Release(upstream.Release{Tag: "v1.35.7+rke2r1"}))
	f.SetProfile("rke2: {version: v1.35.7+rke2r1, config: {node-label: [a=b]}}\naddons: [{name: app, chart: ./app, values: {note: new}}]\n" + withSites)
	second := f.build()
	if second.digest == first.digest || second.bytes["berlin"] != first.bytes["berlin"] {
		t.Errorf("the site file was:\n%s\nand is:\n%s", first.bytes["berlin"], second.bytes["berlin"])
	}
	f.Must(first.sites["oslo"].Suits(second.config))

	f.SetProfile("rke2: {version: v1.35.7+rke2r1}\naddons: [{name: app, chart: ./app, values: {sidecar: {tag: '3'}}}]\n" + withSites)
	f.Must(first.sites["berlin"].Suits(f.build().config))
}

func TestASiteFileListsNoImageThatTheBundleNeedNotHold(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites+"images: {exclude: [reg.test/sidecar]}")
	f.values("excluded", "{sidecar: {enabled: true}}")
	f.site("mirrored", "rke2: {registries: {mirrors: {reg.test: {endpoint: ['https://mirror.test']}}}}\naddons: [{name: app, values: {image: {tag: own}}}]")
	b := f.build()
	for name, file := range b.sites {
		if entry := file.Addons["app"]; entry.Images != nil || entry.Basis != "" {
			t.Errorf("%s has %+v", name, entry)
		}
	}
	if b.sourceOf("reg.test/sidecar:1.0") != "" || f.Warnings != nil {
		t.Errorf("the bundle has %v, and the warnings are %q", b.config.Images, f.Warnings)
	}
}

func TestAPlaceholderThatNoSiteUsesMayBeMissing(t *testing.T) {
	t.Parallel()
	f := newStrictFleet(t, plainProfile+withSites)
	f.Registry.Publish("reg.test/app:real", images.Spec{})
	f.values("berlin", "{image: {tag: real}}")
	if b := f.build(); b.sourceOf("reg.test/app:1.0") != "" || f.buildLocked().digest != b.digest {
		t.Errorf("the bundle has %v", b.config.Images)
	}
	f.site("oslo", "")
	f.values("rome", "{image: {tag: typo}}")
	err := f.try()
	expect.Error(t, err, failure.Network, "reg.test/app:1.0 (site oslo: ", "reg.test/app:typo (site rome: ")
	if problems := failure.Problems(err); len(problems) != 2 || problems[1].Site != "rome" {
		t.Errorf("the problems are %+v", problems)
	}
}

func TestASitesGuessThatIsNoImageLeavesTheLockAlone(t *testing.T) {
	t.Parallel()
	f := newStrictFleet(t, plainProfile+withSites)
	f.Registry.Publish("reg.test/app:1.0", images.Spec{})
	f.Registry.Publish("reg.test/real:1", images.Spec{})
	f.Write("app/templates/config.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {target: {{ .Values.target | default `` | quote }}}}")
	f.site("berlin", "")
	first := f.build()
	f.values("oslo", "{target: 'reg.test/none:1'}")
	if b := f.buildLocked(); b.digest != first.digest || b.sites["oslo"].Addons["app"].Images != nil || len(f.Warnings) != 1 {
		t.Errorf("the site has %+v, and the warnings are %q", b.sites["oslo"].Addons, f.Warnings)
	}
	requests := f.Registry.Requests("")
	if f.buildLocked(); f.Registry.Requests("") != requests {
		t.Error("a locked build with a warm cache asked the registry")
	}
	if f.build().digest != first.digest {
		t.Errorf("the lock is:\n%s", f.read("edge.lock"))
	}
	f.values("oslo", "{target: 'reg.test/real:1'}")
	_, err := f.Run(build.Request{Dir: f.out, Locked: true})
	expect.Error(t, err, failure.Input, "does not pin reg.test/real:1")
}

func TestAnImageThatLacksAnArchitectureIsAFindingOfItsSites(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.Registry.Publish("reg.test/sidecar:1.0", images.Spec{Arches: []string{"arm64"}})
	f.site("berlin", "")
	f.values("oslo", "{sidecar: {enabled: true}}")
	expect.Error(t, f.try(), failure.Input, "site oslo: reg.test/sidecar:1.0", "not built for")
	f.site("oslo", "waive: [platform]\naddons: [{name: app, values: {sidecar: {enabled: true}}}]")
	b := f.build()
	f.Must(b.sites["oslo"].Suits(b.config))
}

func TestUpdatingAnAddonOrTheImagesCoversTheSitesImages(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.values("berlin", "{sidecar: {enabled: true}}")
	f.build()
	for _, part := range []string{"app", "images"} {
		moved := string(f.Registry.Publish("reg.test/sidecar:1.0", images.Spec{Layers: []string{part}}))
		if ocitest.Must(f.Lock("rke2")); strings.Contains(f.read("edge.lock"), moved) {
			t.Error("updating RKE2 moved the image")
		}
		if ocitest.Must(f.Lock(part)); !strings.Contains(f.read("edge.lock"), moved) {
			t.Errorf("updating %s did not move the image", part)
		}
	}
}

func TestListingNamesTheSitesOfEachImage(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("berlin", "")
	f.values("oslo", "{sidecar: {enabled: true}}")
	f.site("rome", "network: {values: {extra: {image: 'reg.test/tool:1'}}}")
	listing := ocitest.Must(f.List())
	for ref, want := range map[string]string{"reg.test/app:1.0": "[berlin oslo rome]", "reg.test/sidecar:1.0": "[oslo]", "reg.test/tool:1": "[rome]"} {
		if got := fmt.Sprint(listing.Sites[ref]); got != want || !slices.ContainsFunc(listing.Images, func(use addon.Use) bool { return use.Ref == ref }) {
			t.Errorf("%s is for %s, or is not listed", ref, got)
		}
	}
}

func TestTheImagesOfASitesNetworkAreBundledAndGuarded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	canal := ocitest.Must(upstream.PackChart(map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: rke2-canal\nversion: 1.0.0\nappVersion: v1.34.3-rke2r1\n", "templates/pod.yaml": appPod,
		"values.yaml": strings.Replace(appValues, "reg.test/app", "rancher/rke2-runtime", 1),
	}))
	f.Must(f.Upstream.Release(upstream.Release{Tag: "v1.34.3+rke2r1", Charts: map[string][]byte{"rke2-canal": canal}}))
	f.site("berlin", "")
	without := f.build()
	f.site("oslo", "network: {values: {sidecar: {enabled: true, tag: '7'}}}")
	b := f.build()
	if want := []site.Image{{Ref: "reg.test/sidecar:7", Named: true}}; !slices.Equal(b.sites["oslo"].Images, want) || b.sourceOf(want[0].Ref) != bundle.SiteValues {
		t.Errorf("the site has %+v, and the bundle %v", b.sites["oslo"].Images, b.config.Images)
	}
	f.Must(b.sites["oslo"].Suits(b.config))
	expect.Error(t, b.sites["oslo"].Suits(without.config), failure.Input, "reg.test/sidecar:7")
	f.site("rome", "network: {values: {sidecar: {enabled: true, tag: 'not a tag'}}}")
	expect.Error(t, f.try(), failure.Input, "site rome: ", "rke2-canal")
}

func TestSitesWithTheSameValuesShareARender(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "rke2: {version: v1.34.3+rke2r1}\naddons: [{name: app, chart: ./app}, {name: other, chart: ./other}]\n"+withSites)
	f.chart("other", "1.0")
	f.Write("other/templates/hook.yaml", "{{ if .Release.IsUpgrade }}{{ end }}")
	for i := range 30 {
		f.site(fmt.Sprint("site", i), fmt.Sprintf("cluster: {server: 10.0.0.%d}\naddons: [{name: app, values: {note: group%d}}]", i+1, i%4))
	}
	// The profile alone and the four groups have a render of app each. The other chart has an install and an upgrade.
	if renders := f.build().Renders; renders != 1+4+2 {
		t.Errorf("there were %d renders", renders)
	}
}

func TestValuesThatAChartRunsAsTemplatesStillSeeAnUpgrade(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.Write("app/templates/extra.yaml", `{{ tpl (.Values.extra | default "") . }}`)
	f.values("berlin", `{extra: "{{ if .Release.IsUpgrade }}{apiVersion: v1, kind: Pod, metadata: {name: m}, spec: {containers: [{name: m, image: 'reg.test/migrate:1'}]}}{{ end }}"}`)
	if b := f.build(); b.sourceOf("reg.test/migrate:1") != bundle.SiteValues {
		t.Errorf("the bundle has %v", b.config.Images)
	}
}
