package airgap_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/format/kube"
)

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x, labels: {of: core}}, %s}\n", apiVersion, kind, rest)
}

func pod(container string) string {
	return object("v1", "Pod", "spec: {containers: [{name: c, "+container+"}]}")
}

func addon(t *testing.T, name, manifest string) airgap.Addon {
	t.Helper()
	objects, err := kube.Parse(name, []byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	images, err := discover.Objects(objects)
	if err != nil {
		t.Fatal(err)
	}
	return airgap.Addon{Name: name, Objects: objects, Images: images.Found}
}

func TestEachFaultIsNamedWithItsRemedy(t *testing.T) {
	t.Parallel()
	crd := object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "spec: {group: a.test, names: {kind: A}, versions: [{name: v1, served: true}]}")
	components := object("v1", "ConfigMap", fmt.Sprintf("data: {components: %q}", crd))
	provider := func(selector string) string {
		return object("operator.cluster.x-k8s.io/v1alpha2", "CoreProvider", "spec: {fetchConfig: {selector: "+selector+"}}")
	}
	site := airgap.Site{
		APIs:   kube.Builtin(33).WithNames("operator.cluster.x-k8s.io/v1alpha2", "turtles-capi.cattle.io/v1alpha1"),
		Serves: func(ref string) bool { return strings.HasPrefix(ref, "mirrored.test/") },
	}
	for _, c := range []struct{ manifest, other, name, message string }{
		{pod("image: 'a:1', imagePullPolicy: Always"), "", "pull-policy/app/Pod/x/c", "container c"},
		{pod("image: 'a:latest'"), "", "pull-policy/app/Pod/x/c", "the default for latest"},
		{object("v1", "ConfigMap", fmt.Sprintf("data: {pod: %q}", pod("image: a"))), "", "pull-policy/app/ConfigMap/x/c", "IfNotPresent"},
		{object("a.test/v1", "A", "spec: {image: 'a/b:1', imagePullPolicy: Always}"), crd, "pull-policy/app/A/x", "spec.image"},
		{manifest: pod("image: a, imagePullPolicy: IfNotPresent")},
		{manifest: pod("image: 'a@sha256:" + strings.Repeat("0", 64) + "'")},
		{manifest: pod("image: mirrored.test/a")},
		{manifest: "{apiVersion: a.test/v1, kind: A, metadata: {annotations: {helm.sh/hook: test}}, containers: [{image: a}]}"},
		{object("turtles-capi.cattle.io/v1alpha1", "CAPIProvider", "spec: {}"), components, "provider/app/CAPIProvider/x", "no spec.fetchConfig.selector"},
		{provider("{matchLabels: {of: other}}"), components, "provider/app/CoreProvider/x", "matches no ConfigMap"},
		{provider("{matchExpressions: [{key: of, operator: NotIn, values: [core]}]}"), components, "provider/app/CoreProvider/x", "matches no ConfigMap"},
		{provider("core"), components, "provider/app/CoreProvider/x", "names no labels"},
		{manifest: provider("{matchLabels: {of: core}}"), other: components},
		{object("a.test/v2", "A", ""), crd, "crd/app/A/x", "holds its CRD"},
		{manifest: object("a.test/v1", "A", ""), other: components},
		{object("policy/v1beta1", "PodSecurityPolicy", ""), "", "crd/app/PodSecurityPolicy/x", "removed in 1.25"},
		{object("resource.k8s.io/v1", "DeviceClass", ""), "", "crd/app/DeviceClass/x", "only from 1.34"},
		{object("helm.cattle.io/v1", "HelmChart", "spec: {chart: a, repo: 'https://a.test'}"), "", "remote-chart/app/HelmChart/x", "add-on of its own"},
		{manifest: object("helm.cattle.io/v1", "HelmChart", "spec: {chartContent: AAAA}")},
	} {
		got := airgap.Check([]airgap.Addon{addon(t, "app", c.manifest), addon(t, "other", c.other)}, site)
		if c.name == "" && len(got) == 0 {
			continue
		}
		if len(got) != 1 || got[0].Name != c.name || !strings.Contains(got[0].Message, c.message) {
			t.Errorf("%s gives %q, want %q with %q", c.manifest, got, c.name, c.message)
		}
	}
}
