package addon_test

import (
	"strings"
	"testing"
)

func TestTheHelmChartsOfOneAddonAreSeparateOwners(t *testing.T) {
	t.Parallel()
	const profile = release + "addons: [{name: app, manifests: [all.yaml], namespace: apps}]"
	settings := settingsMap("", "a: b")
	p := project(t)
	p.Write("all.yaml", inlineChart("one", settings, "targetNamespace: apps")+inlineChart("two", settings, "targetNamespace: apps"))
	wantFinding(t, p, profile, "duplicate/app/ConfigMap/settings")

	p.Write("all.yaml", settings+inlineChart("one", settings, "targetNamespace: apps\n  takeOwnership: true"))
	p.SetProfile(profile)
	p.MustBuild()
}

func TestAPatchMendsAVersionThatIsANumber(t *testing.T) {
	t.Parallel()
	const database = "{apiVersion: db.test/v1, kind: Database, metadata: {name: a"
	const addon = release + "addons: [{name: app, apiVersions: [db.test/v1], manifests: [upstream.yaml"
	p := project(t)
	p.Write("upstream.yaml", database+"}, spec: {version: 1.10}}")
	p.Write("patch.yaml", database+", annotations: {bundler.io/patch: merge}}, spec: {version: '1.10'}}")
	wantFinding(t, p, addon+"]}]", "shape/app/Database/a")
	p.SetProfile(addon + ", patch.yaml]}]")
	if got := deliveredManifest(t, p, "app"); !strings.Contains(got, `version: "1.10"`) {
		t.Errorf("the bundle has\n%s", got)
	}
}

func TestATestHookInAManifestHasItsShapeChecked(t *testing.T) {
	t.Parallel()
	p := project(t)
	p.Write("app.yaml", settingsMap(", annotations: {helm.sh/hook: test}", "a: 1"))
	wantFinding(t, p, release+"addons: [{name: app, manifests: [app.yaml]}]", "shape/app/ConfigMap/settings")
}

func TestPodSecuritySettlesTheLevelOfCopiesOfANamespace(t *testing.T) {
	t.Parallel()
	const addons = release + "addons: [{name: a, manifests: [a.yaml]}, {name: b, manifests: [b.yaml]"
	p := project(t)
	p.Write("a.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: apps, labels: {pod-security.kubernetes.io/enforce: baseline}}}")
	p.Write("b.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: apps}}")
	wantFinding(t, p, addons+"}]", "duplicate/b/Namespace/apps")
	p.SetProfile(addons + ", podSecurity: baseline}]")
	wantLevels(t, p.MustBuild(), "baseline", "a.yaml", "b.yaml")
}
