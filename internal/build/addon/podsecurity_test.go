package addon_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	underCIS     = "rke2: {version: " + tag + ", config: {profile: cis}}\n"
	laxImage     = "reg.test/lax:1"
	laxContainer = "image: '" + laxImage + "'"
	appsLabel    = rke2.LabelManifestPrefix + "apps.yaml"
)

// wantLevels checks the level of the Namespace that comes first in each file.
func wantLevels(t *testing.T, built *buildtest.Built, level string, files ...string) {
	t.Helper()
	for _, file := range files {
		objects := served(t, built, file)
		if len(objects) == 0 || objects[0].Text("metadata", "labels", rke2.EnforceLabel) != level {
			t.Errorf("%s does not make a namespace %s: %v", file, level, objects)
		}
	}
}

func serverManifests(t *testing.T, built *buildtest.Built) string {
	t.Helper()
	return strings.ReplaceAll(built.Extract(t, rke2.AMD64, rke2.Server).List(layout.ManifestsDir), layout.ManifestsDir, "")
}

func TestUnderCISAPodNeedsALevelThatAdmitsIt(t *testing.T) {
	t.Parallel()
	p := project(t, laxImage)
	writeChart(p, "app", pod("web", laxContainer))
	wantFinding(t, p, underCIS+"addons: [{name: app, chart: ./app, namespace: apps}]", "pod-security/app/Pod/web")

	p.SetProfile(underCIS + "addons: [{name: app, chart: ./app, namespace: apps, podSecurity: baseline}]")
	built := p.MustBuild()
	wantLevels(t, built, "baseline", appsLabel)
	if got, want := serverManifests(t, built), "/ 0755\n/"+appsLabel+" 0600\n/app.yaml 0600\n"; got != want {
		t.Errorf("servers get\n%swant\n%s", got, want)
	}
	namespace := served(t, built, appsLabel)[0]
	if namespace.Text("metadata", "annotations", "meta.helm.sh/release-name") != "app" || namespace.Text("metadata", "labels", rke2.PruneLabel) != "false" {
		t.Errorf("Helm cannot adopt the namespace, or RKE2 may delete it: %v", namespace.Fields)
	}
}

func TestEveryCopyOfANamespaceGetsItsLevel(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, laxImage)
	p.Write("pod.yaml", pod("web", laxContainer))
	p.SetProfile(underCIS + "addons: [{name: app, manifests: [pod.yaml], namespace: apps, podSecurity: baseline}]")
	wantLevels(t, p.MustBuild(), "baseline", appsLabel, "bundler-namespace-apps.yaml")

	p.Write("own.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: apps, labels: {team: a, "+rke2.EnforceLabel+": restricted}}\n---\n"+pod("web, namespace: apps", laxContainer))
	p.SetProfile(underCIS + "addons: [{name: app, manifests: [own.yaml], podSecurity: baseline}]")
	built := p.MustBuild()
	wantLevels(t, built, "baseline", appsLabel, "app.yaml")
	if team := served(t, built, appsLabel)[0].Text("metadata", "labels", "team"); team != "a" {
		t.Errorf("the copy has the label team=%q, and so would remove the manifest's", team)
	}
}

func TestLocalPathNeedsThePrivilegedLevel(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const storage = "addons: [{name: storage, builtin: local-path, image: '" + laxImage + "', helperImage: '" + laxImage + "'"
	p := project(t, laxImage)
	p.SetProfile(underCIS + storage + "}]")
	wantLevels(t, p.MustBuild(), "privileged", "storage.yaml")
	wantFinding(t, p, release+storage+", podSecurity: baseline}]", "pod-security/storage/ConfigMap/local-path-config")
}

func TestALevelThatCannotBeRightIsRefused(t *testing.T) {
	t.Parallel()
	p := project(t, laxImage)
	writeChart(p, "app")
	p.Write("unplaced.yaml", pod("web", laxContainer))
	p.Write("placed.yaml", pod("web, namespace: apps", laxContainer))
	const app = "{name: app, chart: ./app, namespace: apps, podSecurity: baseline}"
	for addons, text := range map[string]string{
		app + ", {name: b, chart: ./app, namespace: apps, podSecurity: privileged}": "can have only one level",
		app + ", {name: b, manifests: [placed.yaml], podSecurity: privileged}":      "can have only one level",
		"{name: a, chart: ./app, namespace: kube-system, podSecurity: baseline}":    "RKE2's own pods",
		"{name: a, manifests: [unplaced.yaml], podSecurity: baseline}":              "give the add-on a namespace",
		"{name: 0-a, chart: ./app, namespace: apps, podSecurity: baseline}":         "starts with a letter",
	} {
		p.SetProfile(release + "addons: [" + addons + "]")
		_, err := p.Build(buildtest.Options{})
		expect.Error(t, err, failure.Input, text)
	}
}

func TestAnAbsentAddonWithoutDeleteHooksLabelsNothing(t *testing.T) {
	t.Parallel()
	p := project(t)
	writeChart(p, "app", pod("web", laxContainer))
	p.SetProfile(underCIS + "addons: [{name: app, chart: ./app, namespace: apps, podSecurity: privileged, state: absent}]")
	if got := serverManifests(t, p.MustBuild()); strings.Contains(got, appsLabel) {
		t.Errorf("servers get\n%s", got)
	}
}

func TestThePodsOfAnInlineChartAreJudgedInItsTargetNamespace(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	p := project(t, laxImage)
	pods := pod("web", laxContainer) + "---\n" + pod("probe, annotations: {helm.sh/hook: test}", laxContainer)
	p.Write("inner.yaml", inlineChart("inner", pods, "targetNamespace: apps"))
	wantFinding(t, p, underCIS+"addons: [{name: app, manifests: [inner.yaml]}]", "pod-security/app/Pod/web")
	p.SetProfile(underCIS + "addons: [{name: app, manifests: [inner.yaml], namespace: apps, podSecurity: baseline}]")
	wantLevels(t, p.MustBuild(), "baseline", appsLabel)
}

func TestAnAbsentAddonKeepsItsLevelForItsDeleteHooks(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several bundles")
	}
	t.Parallel()
	const absent = underCIS + "addons: [{name: app, chart: ./app, namespace: apps, state: absent"
	p := project(t, laxImage)
	writeChart(p, "app", pod("web", laxContainer), pod("farewell, annotations: {helm.sh/hook: pre-delete}", laxContainer))
	wantFinding(t, p, absent+"}]", "pod-security/app/Pod/farewell")
	p.SetProfile(absent + ", podSecurity: baseline}]")
	wantLevels(t, p.MustBuild(), "baseline", appsLabel)
}

func TestUnderHelm3AChartMayCreateItsLabelledNamespace(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, "rke2: {version: 1.35.5}")
	writeChart(p, "app", "apiVersion: v1\nkind: Namespace\nmetadata: {name: apps}\n")
	p.SetProfile("rke2: {version: 1.35.5}\naddons: [{name: app, chart: ./app, namespace: apps, podSecurity: baseline}]")
	wantLevels(t, p.MustBuild(), "baseline", appsLabel)
}

func TestAnAdmissionConfigurationThatIsNotBundledGivesAWarning(t *testing.T) {
	t.Parallel()
	p := project(t, laxImage)
	writeChart(p, "app", pod("web", laxContainer))
	p.SetProfile("rke2: {version: " + tag + ", config: {profile: cis, pod-security-admission-config-file: /etc/psa.yaml}}\naddons: [{name: app, chart: ./app}]")
	p.MustBuild()
	wantWarning(t, p, "cannot read /etc/psa.yaml")
}
