package sites_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/sign"
)

func TestEachSiteGetsASignedFileAndTheBundleHoldsTheImagesOfAll(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites+"cluster: {server: 10.0.0.1, labels: {fleet: edge}}")
	f.site("berlin", "cluster: {server: 10.1.0.10}\nrke2: {config: {tls-san: [berlin.test]}}\naddons: [{name: app, values: {sidecar: {enabled: true}}}]")
	f.site("oslo", "")
	b := f.build()
	if b.sourceOf("reg.test/app:1.0") != "app" || b.sourceOf("reg.test/sidecar:1.0") != bundle.SiteValues {
		t.Errorf("the images are %v", b.config.Images)
	}
	if b.config.Cluster.Server != "" || b.config.Cluster.Labels["fleet"] != "edge" {
		t.Errorf("the bundle's cluster is %+v", b.config.Cluster)
	}
	for name, server := range map[string]string{"berlin": "10.1.0.10", "oslo": "10.0.0.1"} {
		ocitest.Must(b.sites[name].Verify([]*sign.PublicKey{f.Signer.PublicKey()}))
		config, files, err := b.node(b.sites[name], rke2.Server)
		f.Must(err)
		hasValues, hasName := strings.Contains(files[layout.ManifestsDir+"/app.yaml"], "sidecar"), strings.Contains(files[rke2.ConfigFile], "berlin.test")
		if config.Cluster.Server != server || hasValues != (name == "berlin") || hasName != hasValues {
			t.Errorf("%s joins %s, has values: %t, and has berlin's name: %t", name, config.Cluster.Server, hasValues, hasName)
		}
	}
}

func TestASiteThatNeedsNoNewImageChangesNothingElse(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "rke2: {version: v1.34.3+rke2r1}\nimages: {include: [reg.test/app:included]}\n"+withSites+
		"addons: [{name: app, chart: ./app}, {name: other, chart: ./app, values: {image: {tag: other}}}]")
	f.values("berlin", "{sidecar: {enabled: true}}")
	first := f.build()
	lock := f.read("edge.lock")
	for _, step := range []func(){
		func() { f.values("oslo", "{note: 1}") },
		func() { f.values("oslo", "{image: {tag: included}, sidecar: {enabled: true}}") },
		func() { f.values("oslo", "{image: {tag: other}}") },
		func() { f.values("oslo", "{image: {repository: rancher/rke2-runtime, tag: v1.34.3-rke2r1}}") },
		func() { f.remove("sites/oslo.yaml"); f.site("aachen", "network: {mtu: 1400, podCIDR: 10.9.0.0/16}") },
		func() { f.remove("sites/aachen.yaml") },
	} {
		step()
		for _, b := range []built{f.buildLocked(), f.build()} {
			if b.digest != first.digest || f.read("edge.lock") != lock || b.bytes["berlin"] != first.bytes["berlin"] {
				t.Fatalf("with the sites %v, the lock is:\n%s", b.Sites, f.read("edge.lock"))
			}
			if entries := ocitest.Must(os.ReadDir(filepath.Join(f.out, "sites"))); len(entries) != len(b.Sites) {
				t.Errorf("the sites %v have the files %v", b.Sites, entries)
			}
		}
	}
	f.values("oslo", "{image: {tag: new}}")
	_, err := f.Run(build.Request{Dir: f.out, Locked: true})
	expect.Error(t, err, failure.Input, "does not pin", "reg.test/app:new", "site oslo")
}

func TestAChartMayNeedValuesThatOnlySitesGive(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.values("berlin", "{address: a}")
	f.site("oslo", "")
	before := f.build()
	f.Write("app/templates/check.yaml", needsAddress)
	f.site("rome", "")
	expect.Error(t, f.try(), failure.Input, "sites oslo, rome: ", "give an address")

	f.values("oslo", "{address: b}")
	f.remove("sites/rome.yaml")
	b := f.build()
	if !b.config.Sites.Charts["app"].NeedsValues || b.sourceOf("reg.test/app:1.0") != "app" {
		t.Errorf("the bundle has %+v and %v", b.config.Sites, b.config.Images)
	}
	f.Must(before.sites["berlin"].Suits(b.config))
	expect.Error(t, before.sites["oslo"].Suits(b.config), failure.Input, "no values for the add-on app")
}

func TestAFindingThatEverySiteClearsKeepsOutTheSiteFilesThatDoNot(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("berlin", "")
	f.site("oslo", "")
	f.site("rome", "")
	before := f.build()
	f.Write("app/values.yaml", strings.Replace(appValues, "IfNotPresent", "Always", 1))
	err := f.try()
	expect.Error(t, err, failure.Input, "sites berlin, oslo, rome: add-on app", "waive: pull-policy/app/Pod/app/app")
	if problems := failure.Problems(err); len(problems) != 3 || problems[2].Site != "rome" || problems[2].Finding == "" || strings.Count(err.Error(), "Always") != 1 {
		t.Errorf("%v\nhas the problems %+v", err, problems)
	}

	f.values("berlin", "{pullPolicy: Never}")
	f.site("oslo", "waive: [pull-policy/app, crd/none]")
	f.site("rome", "rke2: {registries: {mirrors: {reg.test: {endpoint: ['https://mirror.rome.test']}}}}")
	b := f.build()
	for name, file := range b.sites {
		f.Must(file.Suits(b.config))
		expect.Error(t, before.sites[name].Suits(b.config), failure.Input, "add-on app")
	}
	if len(f.Warnings) != 1 || !strings.HasPrefix(f.Warnings[0], "site oslo: ") || !strings.Contains(f.Warnings[0], "crd/none matches no finding") {
		t.Errorf("the warnings are %q", f.Warnings)
	}
}

func TestAWaiverOfTheProfileIsUsedIfAnySiteNeedsIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites+"waive: [pull-policy/app]")
	f.site("berlin", "")
	f.values("oslo", "{pullPolicy: Always}")
	if f.build(); f.Warnings != nil {
		t.Errorf("the warnings are %q", f.Warnings)
	}
	f.remove("sites/oslo.yaml")
	if f.build(); len(f.Warnings) != 1 || !strings.Contains(f.Warnings[0], "matches no finding at any site") {
		t.Errorf("the warnings are %q", f.Warnings)
	}
}

func TestEveryBadSiteIsReportedByName(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.Write("app/templates/check.yaml", `{{ if .Values.broken }}{{ fail "it is broken" }}{{ end }}`)
	f.site("good", "")
	f.values("broken", "{broken: true}")
	f.values("leaky", "{broken: true, password: Zq8hunter2hunter2}")
	f.values("always", "{pullPolicy: Always}")
	f.values("large", "{unused: "+strings.Repeat("x ", 600_000)+"}")
	err := f.try()
	expect.Error(t, err, failure.Input, "site broken: ", "it is broken", "site leaky: ", "secret/addons/app/values/password", "site always: ", "site large: ")
	if text := err.Error(); strings.Contains(text, "hunter2") || strings.Contains(text, "site good") {
		t.Error(text)
	}
	if entries, _ := os.ReadDir(f.out); len(entries) > 0 || f.read("edge.lock")+f.read("edge.revisions") != "" {
		t.Errorf("the failed build left %v, or a lock", entries)
	}
}

func TestValidateChecksEverySite(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites+"files: [{path: /etc/first, template: true, content: '{{ (index .Nodes 0).Name }}'}]")
	const nodes = "cluster: {nodes: [{name: a, role: server}]}\n"
	f.site("good", nodes)
	if valid, err := f.Validate(); err != nil || !slices.Equal(valid.Sites, []string{"good"}) {
		t.Fatal(valid, err)
	}
	f.site("empty", "")
	f.site("login", nodes+"rke2: {registries: {configs: {reg.test: {auth: {username: u, password: Zq8hunter2hunter2}}}}}")
	f.site("keyed", nodes+"rke2: {config: {etcd-s3-secret-key: Zq8hunter2hunter2}}")
	f.site("typo1", "clustr: {}")
	f.site("typo2", "\nclustr: {}")
	_, err := f.Validate()
	expect.Error(t, err, failure.Input, "site empty: ", "/etc/first", "site login: ", "site keyed: ", "sites typo1, typo2: ")
	if strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestSiteFilesLieBesideTheUsersOwnFilesWithoutLosingAny(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.out = f.Dir
	f.site("berlin", "")
	f.site("oslo", "")
	first := f.build()
	f.Write("sites/oslo-copy.site", first.bytes["oslo"])
	f.Write("sites/notes.site", "my notes")
	f.Write("sites/berlin.site", strings.Replace(first.bytes["berlin"], "edge", "egde", 1))
	f.remove("sites/oslo.yaml")
	f.build()
	var names []string
	for _, entry := range ocitest.Must(os.ReadDir(filepath.Join(f.Dir, "sites"))) {
		names = append(names, entry.Name())
	}
	if !slices.Equal(names, []string{"berlin.site", "berlin.yaml", "notes.site", "oslo-copy.site"}) || f.read("sites/berlin.site") != first.bytes["berlin"] {
		t.Errorf("the directory has %v", names)
	}
	f.site("notes", "")
	expect.Error(t, f.try(), failure.Input, "notes.site", "not a site file")
}

func TestAnImageOfTheTreeIsRefusedWithSites(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.site("berlin", "")
	_, err := f.Run(build.Request{Dir: f.out, Formats: []build.Format{build.FormatImage}})
	expect.Error(t, err, failure.Input, "leave out --format image")
}
