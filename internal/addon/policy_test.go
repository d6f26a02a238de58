package addon_test

import (
	"testing"

	"github.com/bundler/bundler/internal/kube"
	"github.com/bundler/bundler/internal/oci/ocitest"
	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/internal/standin/buildtest"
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

func TestADownloadedHelmChartConfigKeepsItsBytesAndIsWarnedOf(t *testing.T) {
	const address = "https://example.com/tune.yaml"
	p := project(t)
	writeChart(p, "app")
	p.Must(p.Upstream.File(address, []byte(chartConfig("name: app, namespace: kube-system", ""))))
	p.SetProfile(release + "addons: [{name: app, chart: ./app}, {name: tune, manifests: '" + address + "'}]")
	if config := served(t, p.MustBuild(), "tune.yaml")[0]; config.Get("spec") != nil {
		t.Errorf("the download became %v", config.Fields)
	}
	wantWarning(t, p, "add-on tune: HelmChartConfig/app names no failurePolicy")
}
