package addon_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func settingsMap(metadata, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings" + metadata + "}\ndata: {" + data + "}\n"
}

func deliveredManifest(t *testing.T, p *buildtest.Project, name string) string {
	t.Helper()
	return p.MustBuild().Extract(t, rke2.AMD64, rke2.Server).Read(layout.ManifestsDir + "/" + name + ".yaml")
}

func TestAControllerMayDownloadOnlyFromTheSite(t *testing.T) {
	t.Parallel()
	const addons = "addons: [{name: flux, manifests: [source.yaml], apiVersions: [source.toolkit.fluxcd.io/v1]}]"
	const mirrored = "rke2: {version: " + tag + ", registries: {mirrors: {far.test: {endpoint: 'https://near.test:5000'}}}}\n"
	source := func(host string) string {
		return "{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: menu}, spec: {url: 'oci://" + host + "/menu'}}"
	}
	p := project(t)
	p.Write("source.yaml", source("far.test"))
	wantFinding(t, p, mirrored+addons, "remote-source/flux/OCIRepository/menu")
	p.Write("source.yaml", source("near.test:5000"))
	p.SetProfile(mirrored + addons)
	p.MustBuild()
}

func TestAlwaysPullImagesNeedsAMirrorOfEveryImage(t *testing.T) {
	t.Parallel()
	const plugin = "config: {kube-apiserver-arg: 'enable-admission-plugins=AlwaysPullImages'}"
	p := project(t)
	wantFinding(t, p, "rke2: {version: "+tag+", "+plugin+"}", "pull-policy/AlwaysPullImages")
	for rest, want := range map[string]string{
		"config: {kube-apiserver-arg+: [a=b, '--enable-admission-plugins=NodeRestriction,AlwaysPullImages']}}":                                    "kube-apiserver-arg in rke2.config",
		"config: {kube-apiserver-arg: ['enable_admission_plugins+=AlwaysPullImages,LimitRanger']}}":                                               "docker.io a mirror",
		plugin + ", registries: {mirrors: {docker.io: {endpoint: near.test}}}}\nimages: {include: [far.test/a:1]}":                                "give far.test a mirror",
		"}\nfiles: [{path: /etc/rancher/rke2/config.yaml.d/a.yaml, content: 'kube-apiserver-arg+: [enable-admission-plugins=AlwaysPullImages]'}]": "a.yaml",

		plugin + "}\nfiles: [{path: /etc/rancher/rke2/config.yaml.d/a.yaml, content: 'kube-apiserver-arg: v=2'}]":                                           "",
		"}\nfiles: [{path: /etc/rancher/rke2/config.yaml.d/a.yaml, role: agent, content: 'kube-apiserver-arg: enable-admission-plugins=AlwaysPullImages'}]": "",
		plugin + ", registries: {mirrors: {'*': {endpoint: near.test}}}}":                                                                                   "",
		"config: {kube-apiserver-arg: [enable-admission-plugins=LimitRanger, disable-admission-plugins=AlwaysPullImages]}}":                                 "",
	} {
		p.SetProfile("rke2: {version: " + tag + ", " + rest)
		got := addon.Check(p.Profile(), p.Profile().RKE2.Version, nil)
		if (len(got) == 0) != (want == "") || len(got) > 0 && !strings.Contains(got[0].Message, want) {
			t.Errorf("%s gives %q, want %q", rest, got, want)
		}
	}
}

func TestAPatchMendsThePullPolicyOfUpgradeJobs(t *testing.T) {
	t.Parallel()
	const policy = "SYSTEM_UPGRADE_JOB_IMAGE_PULL_POLICY: "
	p := project(t, "reg.test/controller:1")
	p.Write("upstream.yaml", settingsMap("", policy+"Always, OTHER: kept")+"---\n"+pod("controller", "image: 'reg.test/controller:1', envFrom: [{configMapRef: {name: settings}}]"))
	wantFinding(t, p, release+"addons: [{name: suc, manifests: [upstream.yaml]}]", "job-pull-policy/suc/Pod/controller")
	p.Write("patch.yaml", settingsMap(", annotations: {bundler.io/patch: merge}", policy+"IfNotPresent"))
	p.SetProfile(release + "addons: [{name: suc, manifests: [upstream.yaml, patch.yaml]}]")
	if got := deliveredManifest(t, p, "suc"); !strings.Contains(got, "OTHER: kept\n  "+policy+"IfNotPresent") || strings.Contains(got, "bundler.io/patch") {
		t.Errorf("the bundle has\n%s", got)
	}
}

func TestAWaivedNumberIsDeliveredAsItWasWritten(t *testing.T) {
	t.Parallel()
	p := project(t)
	p.Write("app.yaml", settingsMap(", labels: {version: 1.10}", "mode: 0755"))
	wantFinding(t, p, release+"addons: [{name: app, manifests: [app.yaml]}]", "shape/app/ConfigMap/settings")
	if got := deliveredManifest(t, p, "app"); !strings.Contains(got, `version: "1.10"`) || !strings.Contains(got, `mode: "0755"`) {
		t.Errorf("the bundle has\n%s", got)
	}
}

func TestAChartsForgottenSeparatorIsAFinding(t *testing.T) {
	t.Parallel()
	p := project(t)
	writeChart(p, "app", "{{ range list `a` `b` }}\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: {{ . }}}\n{{ end }}")
	wantFinding(t, p, release+"addons: [{name: app, chart: ./app}]", "shape/app/ServiceAccount/b")
}

func TestTwoFilesMayHoldTheSameObject(t *testing.T) {
	t.Parallel()
	p := project(t)
	p.Write("crds.yaml", widgetCRD)
	p.Write("all.yaml", widget+"---\n"+widgetCRD)
	p.SetProfile(release + "addons: [{name: app, manifests: [crds.yaml, all.yaml]}]")
	if got := deliveredManifest(t, p, "app"); strings.Count(got, "kind: CustomResourceDefinition") != 1 {
		t.Errorf("the bundle has\n%s", got)
	}
	p.Write("crds.yaml", strings.Replace(widgetCRD, "Namespaced", "Cluster", 1))
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "crds.yaml:1", "all.yaml:5", "spec.scope")
}

func TestAnObjectHasOneOwner(t *testing.T) {
	t.Parallel()
	p := project(t)
	p.Write("a.yaml", settingsMap("", "a: b"))
	p.Write("b.yaml", settingsMap("", "a: c"))
	writeChart(p, "once", settingsMap("", "a: b"))
	writeChart(p, "twice", settingsMap("", "a: b"), settingsMap("", "a: b"))
	writeChart(p, "unlike", settingsMap("", "a: b"), settingsMap("", "a: c"))
	writeChart(p, "hook", settingsMap("", "a: b"), settingsMap(", annotations: {helm.sh/hook: pre-delete}", "a: c"))
	for addons, want := range map[string]string{
		"{name: a, manifests: [a.yaml]}, {name: b, manifests: [b.yaml]}": "differ in data.a",
		"{name: a, manifests: [a.yaml]}, {name: b, chart: ./once}":       "Helm does not install",
		"{name: a, chart: ./once}, {name: b, chart: ./once}":             "Helm does not install",
		"{name: b, chart: ./unlike}":                                     "Helm installs only one",

		"{name: a, manifests: [a.yaml]}, {name: b, manifests: [a.yaml]}":      "",
		"{name: a, chart: ./once}, {name: b, chart: ./once, namespace: apps}": "",
		"{name: b, chart: ./twice}":                                           "",
		"{name: b, chart: ./hook}":                                            "",
	} {
		p.SetProfile(release + "addons: [" + addons + "]")
		if want == "" {
			p.MustBuild()
			continue
		}
		_, err := p.Build(buildtest.Options{})
		expect.Error(t, err, failure.Input, want, "waive: duplicate/b/ConfigMap/settings")
	}
}
