package addon_test

import (
	"strings"
	"testing"
)

func TestAValuesFileIsReadAsHelmReadsIt(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, helm3Release)
	writeShop(p, taggedPod)
	p.Write("empty.yaml", "# Nothing yet.\n---\n")
	p.Write("site.yaml", `base: &base {size: 1, zone: a}
image: {tag: v0, lost: yes}
image: {tag: v1}
below: {<<: *base, size: 2}
above: {size: 2, <<: *base}
---
image: {pull: off}
---
image: {tag: v2}
`)
	p.SetProfile(helm3Release + "addons: [{name: shop, chart: ./shop, valuesFiles: [site.yaml, empty.yaml]}]")
	built := p.MustBuild()
	wantImages(t, built, "reg.test/shop:v2")
	wantWarning(t, p, `site.yaml:3:1: "image" is already set on line 2`)
	wantWarning(t, p, `this << replaces "size"`)
	const want = "above: size: 1 zone: a base: size: 1 zone: a below: size: 2 zone: a image: pull: false tag: v2"
	if got := strings.Fields(served(t, built, "shop.yaml")[0].Text("spec", "valuesContent")); strings.Join(got, " ") != want {
		t.Errorf("the cluster gets %q", got)
	}

	p.Write("site.yaml", "size: 1\n---\ndb: {password: Xk29vLq8mZp4}\n")
	_ = mustRefuse(t, p, "db/password")
}

func TestADecimalIsANumberOnlyWhereTheChartTakesOne(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeChart(p, "shop", taggedPod, `{{ if not (gt .Values.rate 0.5) }}{{ fail "too low" }}{{ end }}`)
	p.Write("shop/values.yaml", "image: {tag: 1.29}\nrate: 0.1\ndbVersion: 9.6\ncpu: 100m\nsteps: [{weight: 0.5}]\n")
	p.Write("shop/values.schema.json", `{"properties": {"floor": {"$ref": "#/$defs/n"}, "apiVersion": {"type": "number"},
		"limits": {"additionalProperties": {"anyOf": [{"type": "null"}, {"type": "integer"}]}}}, "$defs": {"n": {"type": "number"}}}`)
	p.Write("shop/charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n")
	p.Write("shop/charts/db/values.yaml", "share: 0.25\nglobal: {ratio: 0.5}\n")
	p.Write("site.yaml", "rate: 1.0\nfloor: 0.0\nimage: {tag: 1.30}\ndbVersion: 12.10\n")
	p.SetProfile(release + `addons: [{name: shop, chart: ./shop, valuesFiles: [site.yaml], values: {apiVersion: 2.0, cpu: 1.0, unknown: 3.0,
  db: {share: 0.50}, global: {ratio: 1.0}, limits: {rows: 5e3}, steps: [{weight: 2.0}]}}]`)
	built := p.MustBuild()
	wantImages(t, built, "reg.test/shop:1.30")
	const want = `apiVersion: 2 cpu: "1.0" db: share: 0.5 dbVersion: "12.10" floor: 0 global: ratio: 1 image: tag: "1.30" limits: rows: 5000 ` +
		`rate: 1 steps: - weight: 2 unknown: 3`
	if got := strings.Fields(served(t, built, "shop.yaml")[0].Text("spec", "valuesContent")); strings.Join(got, " ") != want {
		t.Errorf("the cluster gets %s", got)
	}
	if warnings := strings.Join(p.Warnings, "\n"); !strings.Contains(warnings, "site.yaml:4:12: dbVersion: 12.10 is kept as text") || strings.Contains(warnings, "rate") {
		t.Errorf("the warnings are %s", warnings)
	}
}

func TestADecimalWithoutADefaultIsANumberUnlessItLooksLikeText(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeChart(p, "shop", pod("a", `image: 'reg.test/db:{{ .Values.pg }}-{{ $.Values.os | default "x" -}}'`),
		`{{ if or .Values.off_ratio (lt .Values.config.sampleRate 0.5) }}{{ fail "not numbers" }}{{ end }}`)
	p.Write("shop/values.yaml", "config: {}\nbuckets: []\noff_ratio:\nconversion: 0.5\nos: 3.9\n")
	p.SetProfile(release + `addons: [{name: shop, chart: ./shop, values: {config: {sampleRate: 1.0, share: 0.50, schema: 1.10}, off_ratio: 0.0,
  buckets: [0.0, 5.0], conversion: 2.0, pg: 16.0, os: 3.20, podLabels: {a: 1.0}, extraEnv: [{value: 1.0}], apiVersions: [2.0]}}]`)
	built := p.MustBuild()
	wantImages(t, built, "reg.test/db:16.0-3.20")
	const want = `apiVersions: - "2.0" buckets: - 0 - 5 config: sampleRate: 1 schema: "1.10" share: 0.5 conversion: 2 extraEnv: - value: "1.0" ` +
		`off_ratio: 0 os: "3.20" pg: "16.0" podLabels: a: "1.0"`
	if got := strings.Fields(served(t, built, "shop.yaml")[0].Text("spec", "valuesContent")); strings.Join(got, " ") != want {
		t.Errorf("the cluster gets %s", got)
	}
}

func TestADecimalInNetworkValuesIsANumberUnlessItLooksLikeText(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	p.SetProfile(release + `network: {provider: cilium, values: {limit: {qps: 10.0}, extraConfig: {ratio: 0.50}, upgradeCompatibility: 1.10}}`)
	got := strings.Join(strings.Fields(served(t, p.MustBuild(), "rke2-cilium-config.yaml")[0].Text("spec", "valuesContent")), " ")
	for _, want := range []string{`qps: 10 `, `ratio: "0.50"`, `upgradeCompatibility: "1.10"`} {
		if !strings.Contains(got, want) {
			t.Errorf("the cluster gets %s, without %s", got, want)
		}
	}
}

func TestAMisspeltFieldOfValuesIsAFinding(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeShop(p, taggedPod)
	p.SetProfile(release + "addons: [{name: shop, chart: ./shop}, {name: tune, manifests: tune.yaml}]")
	p.Write("tune.yaml", configFor("shop", "valueContent: 'image: {tag: v2}'"))
	_ = mustRefuse(t, p, "ignored-values/tune/HelmChartConfig/shop/valueContent", "valuesContent")
	p.Write("tune.yaml", configFor("shop", "valuesContent: 'image: {tag: v2}'"))
	wantImages(t, p.MustBuild(), "reg.test/shop:v2")
}

func TestValuesContentIsRenderedAsTheReleasesHelmReadsIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ head, content, image, says, finding string }{
		{release, `image: {tag: v0}\nimage: {tag: v1}\n---\nimage: {tag: v2}`, "v2", "already set", ""},
		{helm3Release, `image: {tag: v1}\n---\nimage: {tag: v2}`, "v1", "ignores every document after the first", "ignored-values/all/HelmChart/shop/valuesContent"},
		{release, `image: {tag: 1.30}`, "1.3", "Helm reads 1.30 as the number 1.3", "shape/all/HelmChart/shop/valuesContent/image.tag"},
	} {
		p := anyImageProject(t, c.head)
		p.Write("all.yaml", inlineChart("shop", taggedPod, `valuesContent: "`+c.content+`"`))
		text := c.head + "addons: [{name: all, manifests: all.yaml}]"
		p.SetProfile(text)
		if c.finding != "" {
			_ = mustRefuse(t, p, c.says, c.finding)
			p.SetProfile(text + "\nwaive: " + c.finding)
		}
		wantImages(t, p.MustBuild(), "reg.test/shop:"+c.image)
		if c.finding == "" {
			wantWarning(t, p, c.says)
		}
	}
}

func TestSeparatorsAroundOneDocumentOfValuesLoseNothing(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, helm3Release)
	p.Write("all.yaml", inlineChart("shop", taggedPod, `valuesContent: "# Values.\n---\nimage: {tag: v2}\n---\n"`))
	p.SetProfile(helm3Release + "addons: [{name: all, manifests: all.yaml}]")
	wantImages(t, p.MustBuild(), "reg.test/shop:v2")
}

func TestAHelmChartConfigForNoChartIsAFinding(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeShop(p, taggedPod)
	p.Write("tune.yaml", configFor("shopp", "valuesContent: 'image: {tag: v2}'"))
	wantFinding(t, p, release+"addons: [{name: shop, chart: ./shop}, {name: tune, manifests: tune.yaml}]", "chart-config/tune/HelmChartConfig/shopp")
}

func TestAnImageTaggedWithTheWholeKubeVersionIsRefused(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	p.SetProfile(release + "addons: [{name: shop, chart: ./shop}]")
	writeChart(p, "shop", pod("a", "image: 'reg.test/kubectl:{{ .Capabilities.KubeVersion }}'"))
	_ = mustRefuse(t, p, "reg.test/kubectl:"+tag)
	writeChart(p, "shop", pod("a", `image: 'reg.test/kubectl:{{ .Capabilities.KubeVersion.String | splitList "+" | first }}'`))
	wantImages(t, p.MustBuild(), "reg.test/kubectl:v1.35.7")
}

func TestDocumentsAndHooksAreTakenAsHelmTakesThem(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	oldHook := strings.Replace(pod("c", "image: reg.test/never:v1"), "c}", "c, annotations: {helm.sh/hook: 'crd-install, pre-install'}}", 1)
	writeChart(p, "shop", "\n  "+pod("a", "image: reg.test/a:v1")+"---\n{{- if true -}}\n"+pod("b", "image: reg.test/b:v1")+"{{ end }}", oldHook)
	p.SetProfile(release + "addons: [{name: shop, chart: ./shop}]")
	wantImages(t, p.MustBuild(), "reg.test/a:v1", "reg.test/b:v1")
}

func TestAHelmChartConfigCannotChangeWhichCRDsAreLifted(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeFiles(p, "big", largeChart())
	p.Write("tune.yaml", configFor("big", "valuesContent: 'extra: true'"))
	p.SetProfile(release + "addons: [{name: big, chart: ./big}, {name: tune, manifests: tune.yaml}]")
	_ = mustRefuse(t, p, "HelmChartConfig/big", "move that value to the add-on's values")
	p.SetProfile(release + "addons: [{name: big, chart: ./big, values: {extra: true}}, {name: tune, manifests: tune.yaml}]")
	wantTrueLock(t, p.MustBuild())
}
