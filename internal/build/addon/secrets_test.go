package addon_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	shopAddon = "addons: [{name: shop, chart: ./shop, namespace: apps}]\n"
	dbSecret  = "secrets: [{name: db, secret: {namespace: apps, name: db, key: password}}]\n"
)

func TestAnExampleRendersAChartAndIsNotDelivered(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeShop(p, `{{ $_ := required "give a password" .Values.password }}`+taggedPod, "{{ if .Values.backup }}"+pod("backup", "image: reg.test/backup:1")+"{{ end }}")
	p.SetProfile(release + shopAddon)
	_ = mustRefuse(t, p, "give a password", "`valuesFor: shop`")
	p.SetProfile(release + shopAddon + "secrets: [{name: login, valuesFor: shop}]")
	_ = mustRefuse(t, p, "give a password", "the secret login", "`example`")

	p.SetProfile(release + shopAddon + "secrets: [{name: login, valuesFor: shop, example: {password: Zq8x7Lw2placeholder, backup: true}}, {name: more, valuesFor: shop}]")
	built := p.MustBuild()
	wantImages(t, built, "reg.test/backup:1", "reg.test/shop:default")
	text := built.Extract(t, rke2.AMD64, rke2.Server).Read(layout.ManifestsDir + "/shop.yaml")
	const refs = "  valuesSecrets:\n    - keys:\n        - login\n        - more\n      name: bundler-values-shop\n  chartContent: "
	if !strings.Contains(text, refs) || strings.Contains(text, "placeholder") {
		t.Errorf("got %s", text)
	}
}

func TestASecretThatAnAddonCreatesTooIsRefused(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	const own = "{apiVersion: v1, kind: Secret, metadata: {name: db}}"
	writeShop(p, own)
	p.SetProfile(release + shopAddon + dbSecret)
	_ = mustRefuse(t, p, "duplicate/shop/Secret/db", "the secret db")

	// A chart finds the declared Secret, and so need not create its own.
	writeShop(p, `{{ if not (lookup "v1" "Secret" "apps" "db") }}`+own+"{{ end }}")
	p.MustBuild()
}

func TestADeclaredSecretGivesAHelmChartItsValues(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	p.Write("all.yaml", inlineChart("shop", `{{ $_ := required "give a licence" .Values.licence }}`+taggedPod, "valuesSecrets: [{name: site, keys: [v]}]"))
	const profile = release + "addons: [{name: all, manifests: all.yaml}]\nsecrets: [{name: v, secret: {namespace: kube-system, name: site, key: v}"
	p.SetProfile(profile + "}]")
	if err := mustRefuse(t, p, "unrendered/all/HelmChart/shop"); err != nil && strings.Contains(err.Error(), "values-secret") {
		t.Errorf("got %v", err)
	}
	p.SetProfile(profile + ", example: {licence: x}}]")
	wantImages(t, p.MustBuild(), "reg.test/shop:default")
}

func TestASecretsNamespaceIsCreatedOnce(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	const own, none = "{apiVersion: v1, kind: Namespace, metadata: {name: apps}}", "no such file"
	writeShop(p, own)
	writeChart(p, "plain", "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}")
	p.Write("own.yaml", own)
	for addons, want := range map[string]string{
		"": rke2.PruneLabel + `: "false"`,
		"{name: plain, chart: ./plain, namespace: apps}, {name: shop, chart: ./shop, namespace: apps}": "release-name: shop",
		"{name: shop, chart: ./shop, namespace: elsewhere}":                                            none,
		"{name: own, manifests: own.yaml}":                                                             none,
		"{name: plain, chart: ./plain, namespace: apps, podSecurity: baseline}":                        none,
	} {
		p.SetProfile(release + "waive: helm3\naddons: [" + addons + "]\n" + dbSecret)
		if got := deliveredManifest(t, p, "bundler-namespace-apps"); !strings.Contains(got, want) {
			t.Errorf("with %s, got %s, want %s", addons, got, want)
		}
	}
}

func TestASecretCannotHaveThePathOfOneOfRKE2sFiles(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	p.SetProfile(release + "secrets: [{name: a, path: " + rke2.Prefix + "/bin/rke2}]")
	_ = mustRefuse(t, p, "the secret a", "both need")
}

func TestSuppliedValuesCannotTurnOnAnImage(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeShop(p, taggedPod, "{{ if .Values.backup.nightly }}"+pod("backup", "image: reg.test/backup:1")+"{{ end }}",
		`{{ if .Values.s3.enabled }}{{ .Values.s3.absent.bucket }}{{ end }}`, "{{ if .Values.auth.enabled }}"+pod("auth", "image: reg.test/shop:default")+"{{ end }}")
	p.Write("shop/values.yaml", "{image: {tag: default}, auth: {enabled: false}, backup: {nightly: false}, debug: false, s3: {enabled: false}}")
	p.SetProfile(release + shopAddon + "secrets: [{name: login, valuesFor: shop}]")
	secret := ocitest.Must(p.MustBuild().Platform(t.Context(), rke2.AMD64)).Secrets[0]
	for values, refused := range map[string]bool{
		"backup: {nightly: true}": true, "s3: {enabled: true}": true, "backup: {nightly: false}": false, "{auth: {enabled: true}, debug: true}": false,
	} {
		if _, err := secret.Content([]byte(values)); (err != nil) != refused {
			t.Errorf("%s gives %v", values, err)
		}
	}
}

func TestASwitchThatNeedsOnlyASuppliedValueIsAllowed(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeShop(p, taggedPod, `{{ if .Values.smtp.enabled }}{{ $_ := required "give a password" .Values.smtp.password | b64enc }}{{ end }}`,
		`{{ if and .Values.s3.enabled (not .Values.s3.key) }}{{ fail "give a key" }}{{ end }}`,
		`{{ if .Values.backup.on }}{{ $_ := required "give a key" .Values.backup.key }}`+pod("backup", "image: reg.test/backup:1")+"{{ end }}")
	p.Write("shop/values.yaml", "{image: {tag: default}, backup: {'on': false}, s3: {enabled: false}, smtp: {enabled: false}}")
	p.SetProfile(release + shopAddon + "secrets: [{name: login, valuesFor: shop}]")
	if got := fmt.Sprint(ocitest.Must(p.MustBuild().Platform(t.Context(), rke2.AMD64)).Secrets[0].Switches); got != "[backup.on]" {
		t.Errorf("got %s", got)
	}
}

func TestASwitchWithinAPartThatASiteTurnsOnIsFound(t *testing.T) {
	t.Parallel()
	p := anyImageProject(t, release)
	writeShop(p, taggedPod, "{{ if .Values.db.enabled }}"+pod("db", "image: reg.test/db:1")+"{{ end }}",
		"{{ if and .Values.db.enabled .Values.db.metrics }}"+pod("metrics", "image: reg.test/metrics:1")+"{{ end }}")
	p.Write("shop/values.yaml", "{image: {tag: default}, db: {enabled: false, metrics: false, tls: false}}")
	p.Write("sites/berlin.yaml", "{apiVersion: bundler/site/v1, name: berlin, addons: [{name: shop, values: {db: {enabled: true}}}]}")
	p.SetProfile(release + shopAddon + "sites: [sites/]\nsecrets: [{name: login, valuesFor: shop}]")
	if got := fmt.Sprint(ocitest.Must(p.MustBuild().Platform(t.Context(), rke2.AMD64)).Secrets[0].Switches); got != "[db.enabled db.metrics]" {
		t.Errorf("got %s", got)
	}
}
