package addon_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
)

// wantFinding checks that a profile fails with the named finding, and builds once it waives that alone.
func wantFinding(t *testing.T, p *buildtest.Project, text, name string) {
	t.Helper()
	p.SetProfile(text)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "waive: "+name)
	p.SetProfile(text + "\nwaive: " + name)
	p.MustBuild()
}

func TestAChartsTemplatesMustNameAFailurePolicy(t *testing.T) {
	t.Parallel()
	p := project(t)
	writeChart(p, "app")
	writeChart(p, "tune", chartConfig("name: app, namespace: kube-system", ""))
	wantFinding(t, p, release+"addons: [{name: app, chart: ./app}, {name: tune, chart: ./tune}]", "failure-policy/tune/HelmChartConfig/app")
}

func TestWhatHelm3RefusesFailsOnlyOnAReleaseThatHasIt(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const helm3, helm4, addons = "rke2: {version: 1.35.5}\n", "rke2: {version: 1.35.6}\n", "addons: [{name: app, chart: ./app, namespace: apps}]"
	for name, file := range map[string][2]string{
		"helm3/app/Namespace/apps": {"templates/namespace.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: apps}\n"},
		"helm3/app/large.txt":      {"large.txt", strings.Repeat("a", 5<<20+1)},
	} {
		p := buildtest.New(t, helm3)
		writeChart(p, "app")
		p.Write("app/"+file[0], file[1])
		wantFinding(t, p, helm3+addons, name)
		p.SetProfile(helm4 + addons)
		p.Publish(0)
		p.MustBuild()
	}
}

func TestAStaleSubchartIsRefused(t *testing.T) {
	t.Parallel()
	p := project(t)
	writeChart(p, "app")
	p.Write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: [{name: db, version: 2.0.0, repository: '"+repo+"'}]\n")
	p.Write("app/charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n")
	wantFinding(t, p, release+"addons: [{name: app, chart: ./app}]", "subchart/app/db")
}

func TestCalicosImagesUnderOtherNamesMustComeFromSomewhere(t *testing.T) {
	t.Parallel()
	const network = "network: {provider: calico, values: {installation: {registry: reg.test/}}}\n"
	p := project(t)
	wantFinding(t, p, release+network, "operator-images/rke2-calico")
	p.SetProfile("rke2: {version: " + tag + ", registries: {mirrors: {reg.test: {endpoint: site.test}}}}\n" + network)
	p.MustBuild()
}
