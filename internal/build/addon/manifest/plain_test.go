package manifest_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
)

var apis = kube.Builtin(34)

func TestPlainPlacesAndOrdersObjects(t *testing.T) {
	t.Parallel()
	objects := parse(`{apiVersion: v1, kind: Secret, metadata: {name: a}}
---
{apiVersion: example.com/v1, kind: Wide, metadata: {name: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: other}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: wides.example.com}
spec: {group: example.com, scope: Cluster, names: {kind: Wide}, versions: [{name: v1, served: true}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: other}}`)
	golden(t, "plain.yaml", ocitest.Must(manifest.Plain(objects, "apps", apis)))
	if objects[0].Kind() != "Secret" || objects[0].Namespace() != "" {
		t.Errorf("the input changed: %v", objects[0].Fields)
	}
}

func TestOnlyANamespaceThatClustersLackIsCreated(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]int{"new": 1, "default": 0, "kube-system": 0} {
		if got := parse(string(ocitest.Must(manifest.Namespace(name)))); len(got) != want {
			t.Errorf("%s gives %v", name, got)
		}
	}
}

func TestPlainRefusesWhatTheClusterWould(t *testing.T) {
	if testing.Short() {
		t.Skip("generates input at the size limits")
	}
	t.Parallel()
	core := func(kind, meta, rest string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: %s, metadata: {%s}, %s}\n", kind, meta, rest)
	}
	half := strings.Repeat("x", 1<<19)
	encoded := base64.StdEncoding.EncodeToString([]byte(half + "x"))
	for reason, text := range map[string]string{
		"a Pod has no metadata.name":                core("Pod", "generateName: a-", ""),
		"Pod/a is in in.yaml and again":             core("Pod", "name: a", "") + core("Pod", "name: a, namespace: default", "spec: {priority: 1}"),
		"ConfigMap/a has 1.0 MiB (1048577 bytes)":   core("ConfigMap", "name: a", "data: {a: "+half+"}, binaryData: {b: "+encoded+"}"),
		"Secret/a has 1.0 MiB (1048577 bytes)":      core("Secret", "name: a", "stringData: {a: "+half+"}, data: {b: "+encoded+"}"),
		"Pod/a has 1.5 MiB":                         core("Pod", "name: a", "spec: {a: "+half+half+half+"}"),
		"512.0 KiB (524289 bytes) of annotations, ": core("Pod", "name: a, annotations: {a: "+half+"}", ""),
	} {
		_, err := manifest.Plain(parse(text), "", apis)
		refused(t, err, reason)
	}
}

func localPath(namespace string, settings profile.LocalPath) []kube.Object {
	return ocitest.Must(manifest.LocalPath(profile.Addon{Name: "storage", Namespace: namespace, LocalPath: &settings}))
}

func TestLocalPathDefaults(t *testing.T) {
	t.Parallel()
	objects := localPath("local-path-storage", profile.LocalPath{ClaimRoot: "/opt/local-path-provisioner"})
	golden(t, "local-path.yaml", ocitest.Must(manifest.Plain(objects, "local-path-storage", apis)))
}

func TestLocalPathTakesItsSettings(t *testing.T) {
	t.Parallel()
	text := string(ocitest.Must(kube.Encode(localPath("kube-system", profile.LocalPath{
		ClaimRoot: `/my "disk"`, DefaultClass: true, Image: "example.com/provisioner:1", HelperImage: "example.com/helper:2",
	}))))
	for part, want := range map[string]bool{
		"image: example.com/provisioner:1": true, "image: example.com/helper:2": true, `is-default-class: "true"`: true, `/my \\\"disk\\\"`: true,
		"docker.io": false, "kind: Namespace": false, "local-path-storage": false,
	} {
		if strings.Contains(text, part) != want {
			t.Errorf("has %s: want %v\n%s", part, want, text)
		}
	}
}
