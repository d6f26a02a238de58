package sites_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
)

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func crd(name, description string) string {
	return fmt.Sprintf("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %ss.example.com}, spec: {group: example.com, scope: Namespaced, "+
		"names: {kind: K%[1]s, plural: %[1]ss}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: %q}}}]}}", name, description)
}

func TestASiteCannotChangeTheCRDsThatAreLiftedOutOfAChart(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.Write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\nappVersion: '1.0'\ndependencies: [{name: extra, version: 1.0.0, condition: extra.enabled}]")
	f.Write("app/values.yaml", appValues+"extra: {enabled: false}")
	f.Write("app/charts/extra/Chart.yaml", "apiVersion: v2\nname: extra\nversion: 1.0.0")
	f.Write("app/charts/extra/crds/small.yaml", crd("small", ""))
	f.Write("app/crds/large.yaml", crd("large", noise(800<<10)))
	f.Write("app/templates/check.yaml", needsAddress)
	f.values("berlin", "{address: a}")
	if b := f.build(); !b.Lock.Addon("app").LiftedCRDs || f.buildLocked().digest != b.digest {
		t.Errorf("the lock has %+v", b.Lock.Addon("app"))
	}
	f.values("oslo", "{address: b, extra: {enabled: true}}")
	expect.Error(t, f.try(), failure.Input, "site oslo: ", "move the values that turn a subchart with CRDs on or off to the profile")
	f.SetProfile(strings.Replace(plainProfile, "./app", "./app, values: {extra: {enabled: true}}", 1) + withSites)
	f.build()
}

func TestASiteCannotChangeWhetherAnUninstallsNamespaceIsLabelled(t *testing.T) {
	t.Parallel()
	const absent = "rke2: {version: v1.34.3+rke2r1}\n" + withSites + "addons: [{name: app, chart: ./app, namespace: apps, state: absent, podSecurity: privileged, values: {hook: %t}}]"
	f := newFleet(t, fmt.Sprintf(absent, false))
	f.Write("app/templates/hook.yaml", `{{ if .Values.hook }}
{apiVersion: v1, kind: Pod, metadata: {name: h, annotations: {helm.sh/hook: pre-delete}}, spec: {containers: [{name: h, image: "reg.test/hook:1"}]}}
{{ end }}`)
	f.values("berlin", "{hook: true}")
	expect.Error(t, f.try(), failure.Input, "site berlin: ", "namespace apps is labelled")
	f.SetProfile(fmt.Sprintf(absent, true))
	f.values("oslo", "{hook: false}")
	f.build()
}

func TestASiteCannotChangeWhoCreatesTheNamespaceOfASecret(t *testing.T) {
	t.Parallel()
	const secrets = "secrets: [{name: db, secret: {namespace: data, name: db, key: password}}]\n"
	f := newFleet(t, plainProfile+withSites+secrets)
	f.Write("app/templates/namespace.yaml", "{{ if .Values.create }}{apiVersion: v1, kind: Namespace, metadata: {name: data}}{{ end }}")
	f.values("berlin", "{create: true}")
	expect.Error(t, f.try(), failure.Input, "site berlin: ", "whether a chart creates data")
	f.SetProfile(strings.Replace(plainProfile, "./app", "./app, values: {create: true}", 1) + withSites + secrets)
	f.build()
}
