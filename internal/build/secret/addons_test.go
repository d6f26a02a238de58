package secret_test

import (
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/standin/images"
)

const (
	fromRepo   = smallest + "addons: [{name: a, repo: '" + repo + "', chart: app, "
	fromFolder = smallest + "addons: [{name: a, chart: ./app}]"
)

func object(kind, fields string) string {
	return "{apiVersion: v1, kind: " + kind + ", metadata: {name: b}, " + fields + "}"
}

func TestSecretsInManifestsAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	const chartConfig = "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: rke2-coredns, namespace: kube-system}, spec: {valuesContent: 'db: {password: " + word + "}'}}"
	p := buildtest.New(t, smallest)
	p.Registry.Publish("r.test/a:1", images.Spec{})
	for name, text := range map[string]string{
		"Secret/b/tls.key/private-key":                                object("Secret", "data: {tls.key: "+encoded(key)+"}"),
		"Secret/b/id/private-key":                                     object("Secret", "stringData: {id: "+quoted(key)+"}"),
		"Secret/b/password":                                           object("Secret", "data: {password: "+encoded(word)+"}"),
		"Secret/b/.dockerconfigjson/auths/r/auth":                     object("Secret", "data: {.dockerconfigjson: "+encoded(`{"auths":{"r":{"auth":"`+encoded(word)+`"}}}`)+"}"),
		"ConfigMap/b/binaryData/a/private-key":                        object("ConfigMap", "binaryData: {a: "+encoded(string(keyDER))+"}"),
		"ConfigMap/b/data/env/DB_PASSWORD":                            object("ConfigMap", `data: {env: "A=b\nDB_PASSWORD=`+word+`"}`),
		"Pod/b/spec/containers/c/env/HTTP_PROXY":                      object("Pod", "spec: {containers: [{name: c, image: 'r.test/a:1', env: [{name: HTTP_PROXY, value: 'http://me:"+word+"@a'}]}]}"),
		"HelmChartConfig/rke2-coredns/spec/valuesContent/db/password": chartConfig,
	} {
		t.Run(name, func(t *testing.T) {
			p.Write("a.yaml", text)
			refused(t, p, smallest+"addons: [{name: a, manifests: [a.yaml]}]", "secret/addons/a/manifests/"+name)
		})
	}
	p.Must(p.Upstream.File(repo+"/a.yaml", []byte(object("Secret", "stringData: {password: sample, id: "+quoted(key)+"}"))))
	refused(t, p, smallest+"addons: [{name: a, manifests: ['"+repo+"/a.yaml']}]", "secret/addons/a/manifests/Secret/b/id/private-key")
}

func TestSecretsInValuesAreRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.Must(p.Upstream.Chart(repo, chartWith("app", "values.yaml", "auth: {password: sample}")))
	p.Write("values.yaml", "tls: {key: "+encoded(key)+"}")
	for name, keys := range map[string]string{
		"tls/key/private-key": "valuesFiles: values.yaml",
		"ssh/private-key":     "values: {ssh: [" + quoted(key) + "]}",
		"auth/password":       "values: {auth: {password: " + word + "}}",
		"rootPassword":        "values: {rootPassword: 123456}",
		"database":            "values: {database: 'postgres://me:" + word + "@db/a'}",
		"env/API_TOKEN":       "values: {env: [{name: API_TOKEN, value: " + word + "}]}",
	} {
		t.Run(name, func(t *testing.T) { refused(t, p, fromRepo+keys+"}]", "secret/addons/a/values/"+name) })
	}
	accepted(t, p, fromRepo+`values: {
  existingSecret: db, existingSecretPassword: password, passwordKey: password, secret: site-tls-2025-renewed, secretKey: AWS_S3_KEY,
  secretKeys: {adminPassword: admin-password}, password: "", token: "{{ .Values.other }}", adminPassword: "$2a$10$abcdefghijk", maxToken: 4096,
  automountServiceAccountToken: "false", tokenPath: /var/run/token, bearerToken: /var/run/secrets/token, auth: ldap,
  url: "postgres://me:$(PASSWORD)@db/a", env: [{name: A_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}],
  sealed: {encryptedData: {password: AgBy3i4OJSWK}}}}]`)
}

func TestAChartOfOnesOwnHoldsNoSecret(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	for name, more := range map[string][]string{
		"cosign.key/private-key":                     {"cosign.key", key},
		"ci/a.key/private-key":                       {"ci/a.key", key},
		"values.yaml/key/private-key":                {"values.yaml", "key: " + quoted(key)},
		"values.yaml/password":                       {"values.yaml", "password: " + word},
		"templates/b.yaml/private-key":               {"templates/b.yaml", "{{ if false }}\ndata:\n  a: " + encoded(key) + "\n{{ end }}"},
		".env/RKE2_TOKEN":                            {".env", "RKE2_TOKEN=" + word},
		"charts/sub-1.0.0_tgz/files/a/private-key":   {"charts/sub-1.0.0.tgz", packed(chartWith("sub", "files/a", key))},
		"backup.tgz/chart/templates/key/private-key": {"backup.tgz", packed(map[string]string{"templates/key": key})},
	} {
		t.Run(name, func(t *testing.T) {
			p := buildtest.New(t, smallest)
			writeChart(p, "app", chartWith("app", more...))
			refused(t, p, fromFolder, "secret/addons/a/chart/"+name)
			p.Write("app/.helmignore", more[0])
			accepted(t, p, fromFolder)
		})
	}
	p := buildtest.New(t, smallest)
	p.Write("app.tgz", packed(chartWith("app", "files/a.key", key, "ci/a.key", key, "values.yaml", "password: sample123")))
	refused(t, p, smallest+"addons: [{name: a, chart: app.tgz}]", "secret/addons/a/chart/files/a.key/private-key")
}

func TestAPublishedChartsOwnSamplesPass(t *testing.T) {
	t.Parallel()
	values := "password: " + word + "\nusers: [{name: a, token: " + word + ", id: 1}]\nkey: " + quoted(key)
	app := chartWith("app", "values.yaml", values, "files/a.key", key, "templates/b.yaml", object("Secret", "data: {a: "+encoded(key)+"}"))
	p := buildtest.New(t, smallest)
	p.Must(p.Upstream.Chart(repo, app))
	p.Write("copy.yaml", values)
	accepted(t, p, fromRepo+"valuesFiles: copy.yaml}]")
	accepted(t, p, smallest+"addons: [{name: a, chart: '"+repo+"/charts/app-1.0.0.tgz'}]")

	parent := chartWith("parent")
	parent["Chart.yaml"] += "dependencies: [{name: app, version: 1.0.0, repository: '" + repo + "'}]"
	writeChart(p, "app", parent)
	accepted(t, p, fromFolder)
	p.Write("app/charts/app-1.0.0.tgz", packed(app))
	accepted(t, p, fromFolder)
}

func TestASignedAddressFromAnIndexIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	for _, address := range []string{"a.tgz?X-Amz-Signature=" + word, "https://me:" + word + "@charts.example.com/a.tgz"} {
		p := buildtest.New(t, smallest)
		p.Must(p.Upstream.File(repo+"/a.tgz", []byte(packed(chartWith("app")))))
		p.Must(p.Upstream.File(repo+"/index.yaml", []byte("entries: {app: [{version: 1.0.0, urls: ['"+address+"']}]}")))
		refused(t, p, fromRepo+"}]", "secret/addons/a/repo")

		// A lock that has the address already still opens, and does not carry it into a bundle.
		p.SetProfile(fromRepo + "}]")
		_, err := p.Build(buildtest.Options{Locked: true})
		expect.Error(t, err, failure.Input, "secret/addons/a/repo")

		parent := chartWith("parent")
		parent["Chart.yaml"] += "dependencies: [{name: app, version: 1.0.0, repository: '" + repo + "'}]"
		writeChart(p, "app", parent)
		refused(t, p, fromFolder, "secret/addons/a/chart/dependencies/app")
	}
}
