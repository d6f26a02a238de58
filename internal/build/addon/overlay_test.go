package addon_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

// helm3Release has Helm 3.19 and a Helm controller without spec.values.
const helm3Release = "rke2: {version: v1.34.3+rke2r1}\n"

var taggedPod = pod("shop", "image: 'reg.test/shop:{{ .Values.image.tag }}'")

// anyImageProject has a registry that serves whatever image is asked for.
func anyImageProject(t *testing.T, head string) *buildtest.Project {
	t.Helper()
	if testing.Short() {
		t.Skip("builds a bundle")
	}
	p := buildtest.New(t, head)
	p.Registry.Generate(images.Spec{})
	return p
}

func writeShop(p *buildtest.Project, templates ...string) {
	writeChart(p, "shop", templates...)
	p.Write("shop/values.yaml", "image: {tag: default}\n")
}

// inlineChart returns a HelmChart in kube-system. spec holds more lines, indented by two spaces.
func inlineChart(name, template, spec string) string {
	archive := ocitest.Must(upstream.PackChart(map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", "values.yaml": "image: {tag: default}\n", "templates/a.yaml": template,
	}))
	return fmt.Sprintf("---\napiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: %s, namespace: kube-system}\n"+
		"spec:\n  failurePolicy: abort\n  chartContent: %s\n  %s\n", name, base64.StdEncoding.EncodeToString(archive), spec)
}

func configFor(name, spec string) string {
	return chartConfig("name: "+name+", namespace: kube-system", "spec:\n  failurePolicy: abort\n  "+spec)
}

func valuesSecret(name, content string) string {
	return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: " + name + ", namespace: kube-system}\n" + content + "\n"
}

func mustRefuse(t *testing.T, p *buildtest.Project, texts ...string) error {
	t.Helper()
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, texts...)
	return err
}

func TestEachSourceOfValuesOverridesThoseBeforeIt(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	// Source number n sets the letters from the nth on, so the tag shows which source won for each.
	from := func(n int) string {
		var pairs []string
		for _, letter := range "abcdefgh"[n:] {
			pairs = append(pairs, fmt.Sprintf("%c: %d", letter, n))
		}
		return "{" + strings.Join(pairs, ", ") + "}"
	}
	template := pod("shop", `image: 'reg.test/shop:{{ with .Values }}{{ cat .a .b .c .d .e .f .g .h | nospace }}{{ end }}'`)
	p.Write("all.yaml", inlineChart("shop", template,
		"valuesContent: '"+from(0)+"'\n  values: "+from(1)+"\n  valuesSecrets: [{name: one, keys: [z, a]}]\n  set: {h: 7}")+
		configFor("shop", "valuesContent: '"+from(4)+"'\n  values: "+from(5)+"\n  valuesSecrets: [{name: two, keys: [v]}]")+
		valuesSecret("one", "data: {z: "+base64.StdEncoding.EncodeToString([]byte(from(2)))+", a: e30=}\nstringData: {a: '"+from(3)+"'}")+
		valuesSecret("two", "stringData: {v: '"+from(6)+"'}"))
	p.SetProfile(release + "addons: [{name: all, manifests: all.yaml}]")
	wantImages(t, p.MustBuild(), "reg.test/shop:01234567")
}

func TestAHelmChartConfigAppliesWhereverItAndItsChartComeFrom(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	tagged := func(name string) string { return configFor(name, "valuesContent: 'image: {tag: "+name+"}'") }
	ownPod := pod("'{{ .Release.Name }}'", "image: 'reg.test/shop:{{ .Values.image.tag }}'")
	writeShop(p, ownPod)
	p.Write("plain.yaml", tagged("first")+tagged("nested")+inlineChart("inline", ownPod, "valuesSecrets: [{name: made, keys: [v]}]"))
	writeChart(p, "maker", tagged("second"), inlineChart("outer", inlineChart("nested", ownPod, ""), ""),
		valuesSecret("made", "stringData: {v: 'image: {tag: {{ .Values.word }} }'}"))
	p.SetProfile(release + `addons:
  - {name: first, chart: ./shop, values: {image: {tag: overridden}}}
  - {name: second, chart: ./shop}
  - {name: plain, manifests: plain.yaml}
  - {name: maker, chart: ./maker, values: {word: made}}`)
	wantImages(t, p.MustBuild(), "reg.test/shop:first", "reg.test/shop:made", "reg.test/shop:nested", "reg.test/shop:second")
}

func TestWhatRunsBeforeAnotherChartGivesValuesIsBundled(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	hook := strings.Replace(pod("hook", "image: 'reg.test/hook:{{ .Values.image.tag }}'"), "hook}", "hook, annotations: {helm.sh/hook: pre-install}}", 1)
	writeShop(p, taggedPod, hook)
	writeChart(p, "maker", configFor("shop", "valuesContent: 'image: {tag: late}'"), valuesSecret("made", "stringData: {v: 'image: {tag: with}'}"))
	p.Write("racer.yaml", inlineChart("racer", pod("racer", "image: 'reg.test/racer:{{ .Values.image.tag }}'"), "valuesSecrets: [{name: made, keys: [v], ignoreUpdates: true}]"))
	p.SetProfile(release + "addons: [{name: shop, chart: ./shop}, {name: maker, chart: ./maker}, {name: racer, manifests: racer.yaml}]")
	wantImages(t, p.MustBuild(), "reg.test/hook:default", "reg.test/hook:late", "reg.test/racer:default", "reg.test/racer:with", "reg.test/shop:late")
}

func TestAMissingSecretIsAFindingUnlessItIsOptional(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	const addons, finding = release + "addons: [{name: all, manifests: all.yaml}]\n", "values-secret/all/HelmChart/shop/site"
	p.SetProfile(addons)
	for _, secret := range []string{"", valuesSecret("site", "stringData: {other: '{}'}"), strings.Replace(valuesSecret("site", "stringData: {v: '{}'}"), "kube-system", "default", 1)} {
		p.Write("all.yaml", inlineChart("shop", taggedPod, "valuesSecrets: [{name: site, keys: [v]}]")+secret)
		_ = mustRefuse(t, p, finding, `"v"`)
	}
	p.SetProfile(addons + "waive: [" + finding + "]")
	wantImages(t, p.MustBuild(), "reg.test/shop:default")

	needy := `{{ $_ := required "give a licence" .Values.licence }}` + taggedPod
	p.Write("all.yaml", inlineChart("shop", needy, "valuesSecrets: [{name: site, keys: [v]}]"))
	_ = mustRefuse(t, p, "unrendered/all/HelmChart/shop", "give a licence")

	p.SetProfile(addons)
	p.Write("all.yaml", inlineChart("shop", taggedPod, "valuesSecrets: [{name: site, keys: [v], ignoreUpdates: true}, {name: keyless}]"))
	p.SetProfile(release + "addons: [{name: all, manifests: all.yaml}]")
	_ = mustRefuse(t, p, "Secret/site if the site creates it", "values-secret/all/HelmChart/shop/site",
		"no keys of Secret/keyless", "ignored-values/all/HelmChart/shop/keyless")
	p.SetProfile(release + "addons: [{name: all, manifests: all.yaml}]\nwaive: [values-secret, ignored-values]")
	wantImages(t, p.MustBuild(), "reg.test/shop:default")
}

func TestValuesFromASecretReachNoMessage(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	const word = "Marmalade Skies"
	p.SetProfile(release + "addons: [{name: all, manifests: all.yaml}]")
	for _, c := range []struct{ template, values, want string }{
		{`{{ fail (print "no " .Values.word) }}`, "word: " + word, "at shop/templates/a.yaml:1"},
		{pod("shop", "image: 'reg.test/shop:{{ .Values.word }}'"), "word: " + word, "names an image that is not valid"},
		{taggedPod, word, `cannot read the key "v" of Secret/site`},
		{inlineChart("inner", `{{ fail .Values.word }}`, "set: {word: '{{ .Values.word }}'}"), "word: " + word, "HelmChart/inner"},
		{`{{ fail "always" }}`, "word: " + word, "always"},
	} {
		p.Write("all.yaml", inlineChart("shop", c.template, "valuesSecrets: [{name: site, keys: [v]}]")+valuesSecret("site", "stringData: {v: '"+c.values+"'}"))
		if said := fmt.Sprint(mustRefuse(t, p, c.want), p.Warnings); strings.Contains(said, "Marmalade") {
			t.Errorf("the Secret is quoted in %s", said)
		}
	}
}

func TestAHelmChartConfigThatWouldNotApplyIsAFinding(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeShop(p, taggedPod)
	p.SetProfile(release + "addons: [{name: shop, chart: ./shop, namespace: apps}, {name: one, manifests: one.yaml}, {name: two, manifests: two.yaml}]")
	right := configFor("shop", "valuesContent: 'image: {tag: v2}'")
	for _, c := range []struct{ one, two, finding, cause string }{
		{strings.Replace(right, "kube-system", "apps", 1), widgetCRD, "chart-config/one/HelmChartConfig/shop", "metadata.namespace to kube-system"},
		{chartConfig("name: rke2-coredns", "spec: {valuesContent: 'a: b'}"), widgetCRD, "chart-config/one/HelmChartConfig/rke2-coredns", "namespace default"},
		{right, strings.Replace(right, "v2", "v3", 1), "chart-config/two/HelmChartConfig/shop", "also in the add-on one"},
		{configFor("shop", "set: {image.tag: v2}"), widgetCRD, "ignored-values/one/HelmChartConfig/shop/set", "valuesContent"},
		{configFor("shop", "valuesContent: {image: {tag: v2}}"), widgetCRD, "add-on one", "valuesContent: |"},
		{configFor("shop", "valuesContent: 'image: [v2'"), widgetCRD, "add-on one", "not valid YAML"},
	} {
		p.Write("one.yaml", c.one)
		p.Write("two.yaml", c.two)
		_ = mustRefuse(t, p, c.finding, c.cause)
	}
}

func TestSpecValuesReachAReleaseThatLacksTheField(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, helm3Release)
	writeShop(p, taggedPod)
	config := configFor("shop", "valuesContent: 'size: 1'\n  values: {image: {tag: v2}}")
	p.Write("tune.yaml", config)
	p.SetProfile(helm3Release + "addons: [{name: shop, chart: ./shop}, {name: tune, manifests: tune.yaml}]")
	built := p.MustBuild()
	wantImages(t, built, "reg.test/shop:v2")
	if got := served(t, built, "tune.yaml")[0]; got.Text("spec", "valuesContent") != "image:\n  tag: v2\nsize: 1\n" || got.Get("spec", "values") != nil {
		t.Errorf("the cluster gets %v", got.Fields)
	}
	writeChart(p, "maker", config)
	p.SetProfile(helm3Release + "addons: [{name: shop, chart: ./shop}, {name: maker, chart: ./maker}]")
	_ = mustRefuse(t, p, "ignored-values/maker/HelmChartConfig/shop/values")
}

func TestAChartThatHoldsItselfIsRefused(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	const template = "{{ range until 3 }}\n---\n{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: 'c{{ . }}'}, " +
		"spec: {chartContent: {{ $.Values.self }}, set: {self: {{ $.Values.self }} }}}\n{{ end }}"
	self := ocitest.Must(upstream.PackChart(map[string]string{"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n", "templates/a.yaml": template}))
	p.Write("all.yaml", inlineChart("shop", template, "set: {self: "+base64.StdEncoding.EncodeToString(self)+"}"))
	p.SetProfile(release + "addons: [{name: all, manifests: all.yaml}]")
	_ = mustRefuse(t, p, "limit of 5 levels")
}

func TestSpecSetIsReadAsHelmReadsTheControllersArguments(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	const want = `{"a.b":"dot","big":10000000,"braces":["x,y"],"comma":"a,b","escaped":"a,b","image":{},"list":[{"keep":1,"name":"first"},{"name":"second"}],` +
		`"own":"shop $5","text":"7","yes":true}`
	template := `{{ if ne (omit .Values "global" | toJson) ` + fmt.Sprintf("%q", want) + ` }}{{ fail (toJson .Values) }}{{ end }}` +
		pod("shop", "image: 'reg.test/shop:{{ .Values.big }}'")
	p.Write("all.yaml", inlineChart("shop", template, `valuesContent: 'list: [{keep: 1, name: old}]'
  set: {'a\.b': dot, big: 10000000, braces: '{x,y}', comma: 'a,b', escaped: 'a\,b', image.tag: 'null', 'list[0].name': first,
    'list[1].name': second, own: '$(NAME) $$5', text: '7', 'yes': 'TRUE'}`))
	p.SetProfile(release + "addons: [{name: all, manifests: all.yaml}]")
	wantImages(t, p.MustBuild(), "reg.test/shop:10000000")

	for set, cause := range map[string]string{
		"{image: {tag: v2}}": "a map", "{a: [b]}": "a list", "{a: true}": "a boolean", "{a: 1.5}": "a fraction", "{a: 3000000000}": "too large",
		"{a: null}": "empty", "[a=b]": "must be a map", "{'a[x]': b}": "Helm cannot apply",
	} {
		p.Write("all.yaml", inlineChart("shop", taggedPod, "set: "+set))
		_ = mustRefuse(t, p, "HelmChart/shop", "spec.set", cause)
	}
}

func TestRKE2InjectsItsSettingsIntoTheHelmChartsThatItRewrites(t *testing.T) {
	t.Parallel()
	template := pod("shop", `image: '{{ with .Values.global }}{{ .systemDefaultRegistry | default "reg.test" }}/{{ .clusterDomain }}:`+
		`{{ .clusterDNS }}-{{ .systemDefaultIngressClass }}-{{ .prime.enabled }}{{ else }}reg.test/shop:untouched{{ end }}'`)
	annotated := func(value string) string {
		return strings.Replace(inlineChart("shop", template, ""), "kube-system", "kube-system, annotations: {rke2.cattle.io/inject-cluster-config: '"+value+"'}", 1)
	}
	for name, c := range map[string]struct{ rke2, manifest, want string }{
		"by default": {"version: 1.35.7", inlineChart("shop", template, ""), "reg.test/cluster.local:10.43.0.10-ingress-nginx-false"},
		"with settings": {"version: 1.35.7, config: {cluster-domain: site.test, cluster-dns: 10.43.0.53, system-default-registry: site.test, prime: true}",
			inlineChart("shop", template, ""), "site.test/site.test:10.43.0.53-ingress-nginx-true"},
		"no empty registry": {"version: 1.35.7", inlineChart("shop", template, "valuesContent: 'global: {systemDefaultRegistry: own.test, clusterDomain: lost}'"),
			"own.test/cluster.local:10.43.0.10-ingress-nginx-false"},
		"opted out":     {"version: 1.35.7", annotated("false"), "reg.test/shop:untouched"},
		"from v1.36":    {"version: 1.36.3", inlineChart("shop", template, ""), "reg.test/shop:untouched"},
		"opted in":      {"version: 1.36.3", annotated("true"), "reg.test/cluster.local:10.43.0.10-traefik-false"},
		"not templated": {"version: 1.35.7", inlineChart("outer", annotated("true"), ""), "reg.test/shop:untouched"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			head := "rke2: {" + c.rke2 + "}\n"
			p := anyImageProject(t, head)
			p.Write("all.yaml", c.manifest)
			p.SetProfile(head + "addons: [{name: all, manifests: all.yaml}]")
			wantImages(t, p.MustBuild(), c.want)
		})
	}
}

func TestPrimeAndTheDefaultRegistryRenameTheImagesOfRKE2sCharts(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	const stock = "rancher/mirrored-cilium-cilium:v1.18.4"
	prefix := "{{ with .Values.global.systemDefaultRegistry }}{{ . }}/{{ end }}"
	archive := ocitest.Must(upstream.PackChart(map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: rke2-cilium\nversion: 1.0.0\n", "values.yaml": "agent: " + stock + "\n",
		"templates/a.yaml": pod("agent", "image: '"+prefix+"{{ .Values.agent }}'"),
		"templates/b.yaml": pod("proxy", "image: '"+prefix+stock+"{{ if .Values.global.prime.enabled }}-prime{{ end }}'"),
	}))
	p := buildtest.Empty(t)
	p.Registry.Generate(images.Spec{})
	p.Must(p.Upstream.Release(upstream.Release{Tag: tag, Charts: map[string][]byte{"rke2-cilium": archive}}))
	for _, c := range []struct {
		config, values string
		want           []string
	}{
		{"system-default-registry: site.test", "", nil},
		{"prime: true", "", []string{"registry.rancher.com/" + stock + "-prime"}},
		{"system-default-registry: site.test", "agent: team/agent:v1", []string{"docker.io/team/agent:v1"}},
		{"system-default-registry: site.test", "agent: reg.test/agent:v1", []string{"site.test/reg.test/agent:v1"}},
	} {
		p.SetProfile("rke2: {version: " + tag + ", config: {" + c.config + "}}\nnetwork: {provider: cilium, values: {" + c.values + "}}")
		var got []string
		for _, image := range p.MustBuild().Lock.Images {
			got = append(got, image.Ref)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("with %s and %q the lock pins %q, want %q", c.config, c.values, got, c.want)
		}
	}
}
