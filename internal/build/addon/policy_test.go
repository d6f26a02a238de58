package addon_test

import (
	"encoding/base64"
	"testing"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// served returns the objects of one file in a server's manifests folder.
func served(t *testing.T, built *buildtest.Built, file string) []kube.Object {
	t.Helper()
	return ocitest.Must(kube.Parse(file, []byte(built.Extract(t, rke2.AMD64, rke2.Server).Read(layout.ManifestsDir+"/"+file))))
}

func chartConfig(metadata, spec string) string {
	return "---\napiVersion: helm.cattle.io/v1\nkind: HelmChartConfig\nmetadata: {" + metadata + "}\n" + spec + "\n"
}

func TestAHelmChartConfigRepeatsThePolicyOfItsChart(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	for version, retry := range map[string]string{"1.35.6": "abort", "1.35.7": "retry"} {
		head := "rke2: {version: " + version + "}\n"
		p := buildtest.New(t, head)
		writeChart(p, "app")
		p.Write("tune.yaml", chartConfig("name: a", "spec: {valuesContent: 'n: 1'}")+chartConfig("name: b", "")+
			chartConfig("name: c", "spec: {failurePolicy: reinstall}")+chartConfig("name: a, namespace: other", "")+chartConfig("name: foreign", ""))
		p.SetProfile(head + `addons:
  - {name: a, chart: ./app}
  - {name: b, chart: ./app, failurePolicy: abort}
  - {name: c, chart: ./app}
  - {name: tune, manifests: tune.yaml, namespace: kube-system}`)
		configs := served(t, p.MustBuild(), "tune.yaml")
		for i, want := range []string{retry, "abort", "reinstall", "", ""} {
			if got := configs[i].Text("spec", "failurePolicy"); got != want {
				t.Errorf("%s: %s in %s has the policy %q, want %q", version, configs[i], configs[i].Namespace(), got, want)
			}
		}
		if configs[0].Text("spec", "valuesContent") != "n: 1" || len(p.Warnings) > 0 {
			t.Errorf("%s: got %v, with the warnings %q", version, configs[0].Fields, p.Warnings)
		}
	}
}

func TestNoManifestIsLeftToThePolicyThatUninstalls(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const address = "https://example.com/tune.yaml"
	archive := base64.StdEncoding.EncodeToString(ocitest.Must(upstream.PackChart(map[string]string{"Chart.yaml": "apiVersion: v2\nname: own\nversion: 1.0.0\n"})))
	own := "---\napiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: own}\nspec: {chartContent: " + archive + "}\n"
	// RKE2's own charts have reinstall themselves until it has retry.
	for version, want := range map[string][]string{"1.35.6": {"abort", "", "abort", "abort"}, "1.35.7": {"retry", "retry", "retry", "retry"}} {
		head := "rke2: {version: " + version + "}\n"
		p := buildtest.New(t, head)
		writeChart(p, "app")
		p.Must(p.Upstream.File(address, []byte(chartConfig("name: app", "")+chartConfig("name: rke2-coredns", "")+chartConfig("name: own", "")+own)))
		p.SetProfile(head + "addons: [{name: app, chart: ./app}, {name: tune, namespace: kube-system, manifests: '" + address + "'}]")
		built := p.MustBuild()
		wantTrueLock(t, built)
		objects := served(t, built, "tune.yaml")
		for i, o := range objects {
			if got := o.Text("spec", "failurePolicy"); got != want[i] {
				t.Errorf("%s: %s has the policy %q, want %q", version, o, got, want[i])
			}
		}
		if objects[3].Text("metadata", "annotations", rke2.RetryAnnotation) != "true" {
			t.Errorf("%s: servers would not retry %v", version, objects[3].Fields)
		}
	}
}
