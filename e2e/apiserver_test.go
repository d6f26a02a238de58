//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestAPIServerAcceptsGeneratedManifests(t *testing.T) {
	s := startAPIServer(t)
	t.Run("the server refuses what RKE2's would", s.testRefusals)
	t.Run("charts", s.testCharts)
	t.Run("network", s.testNetwork)
	t.Run("local-path", s.testLocalPath)
	t.Run("plain", s.testPlain)
}

func parseObject(format string, args ...any) kube.Object {
	return ocitest.Must(kube.Parse("test", fmt.Appendf(nil, format, args...)))[0]
}

func (s *apiServer) refuses(t *testing.T, o kube.Object, reason string) {
	t.Helper()
	if _, err := s.put(t, o); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("%s: got %v, want a refusal with %q", o, err, reason)
	}
}

func (s *apiServer) testRefusals(t *testing.T) {
	s.refuses(t, parseObject("{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {name: a}, spec: {valueContent: a}}"), "unknown field")
	s.apply(t, "account", []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: kube-public}}"))
	s.refuses(t, helperPod(t, manifestOfLocalPath("any"), "kube-public", "default"), "violates PodSecurity")
	s.refuses(t, chartConfigMap(base64.StdEncoding.EncodeToString(make([]byte, manifest.MaxChart+1))), "Too long")
}

// chartConfigMap is what the Helm controller makes of a chart's content.
func chartConfigMap(content string) kube.Object {
	return parseObject("{apiVersion: v1, kind: ConfigMap, metadata: {name: chart-content-app}, data: {app.tgz.base64: %q}}", content)
}

func (s *apiServer) testCharts(t *testing.T) {
	addon := profile.Addon{Name: "app", Namespace: "apps", Chart: &profile.Chart{Bootstrap: true, Timeout: 10 * time.Minute, FailurePolicy: rke2.Retry}}
	// The server has the CRDs of a release that refuses retry and forceConflicts.
	version := rke2.Version{Major: 1, Minor: 34, Patch: 3, Release: 1}
	// Each is an upgrade of the one before; the last is the largest chart, within 1 KiB of the largest object.
	for _, size := range []struct{ chart, values int }{{1 << 10, 1}, {300 << 10, 1}, {700 << 10, 1}, {manifest.MaxChart, 495 << 10}} {
		archive := make([]byte, size.chart)
		_, _ = rand.NewChaCha8([32]byte{}).Read(archive)
		addon.Chart.Values = profile.Values{"text": strings.Repeat("x", size.values), "dropped": nil}
		head, body, err := manifest.HelmChart(addon, version, archive)
		if err != nil {
			t.Fatal(err)
		}
		content := s.apply(t, "app.yaml", slices.Concat(head, body))[0].Text("spec", "chartContent")
		if content != base64.StdEncoding.EncodeToString(archive) {
			t.Errorf("the chart of %d bytes is stored changed", size.chart)
		}
		if _, err := s.put(t, chartConfigMap(content)); err != nil {
			t.Error(err)
		}
	}
}

func (s *apiServer) testNetwork(t *testing.T) {
	for _, provider := range []rke2.CNI{rke2.Canal, rke2.Calico, rke2.Cilium, rke2.Flannel} {
		stored := func(n profile.Network) kube.Object {
			n.Provider, n.PodCIDR = provider, []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16")}
			name, data, err := manifest.NetworkConfig(n)
			if err != nil {
				t.Fatal(err)
			}
			return s.apply(t, name, data)[0]
		}
		tuned := stored(profile.Network{MTU: 1400, Encapsulation: "vxlan", FailurePolicy: "abort"})
		if tuned.Text("spec", "valuesContent") == "" || tuned.Text("spec", "failurePolicy") != "abort" {
			t.Errorf("%s lost its settings: %v", tuned, tuned.Get("spec"))
		}
		if undone := stored(profile.Network{}); undone.Get("spec", "valuesContent") != nil {
			t.Errorf("%s kept its settings: %v", undone, undone.Get("spec"))
		}
	}
}

func manifestOfLocalPath(namespace string) []kube.Object {
	return ocitest.Must(manifest.LocalPath(profile.Addon{Name: "storage", Namespace: namespace, LocalPath: &profile.LocalPath{ClaimRoot: "/data", DefaultClass: true}}))
}

func ofKind(t *testing.T, objects []kube.Object, kind string) kube.Object {
	t.Helper()
	i := slices.IndexFunc(objects, func(o kube.Object) bool { return o.Kind() == kind })
	if i < 0 {
		t.Fatalf("no %s among %v", kind, objects)
	}
	return objects[i]
}

// helperPod completes the template as the provisioner does when a volume is claimed.
func helperPod(t *testing.T, objects []kube.Object, namespace, account string) kube.Object {
	t.Helper()
	pod := parseObject("%s", ofKind(t, objects, "ConfigMap").Text("data", "helperPod.yaml"))
	pod.Get("metadata").(kube.Fields)["namespace"] = namespace
	spec := pod.Get("spec").(kube.Fields)
	spec["serviceAccountName"] = account
	spec["volumes"] = []any{kube.Fields{"name": "data", "hostPath": kube.Fields{"path": "/data"}}}
	return pod
}

func (s *apiServer) testLocalPath(t *testing.T) {
	for _, namespace := range []string{"local-path-storage", "kube-system", "default"} {
		stored := s.apply(t, "storage.yaml", ocitest.Must(manifest.Plain(manifestOfLocalPath(namespace), namespace, kube.Builtin(34))))
		template := kube.Object{Fields: ofKind(t, stored, "Deployment").Get("spec", "template").(kube.Fields)}
		account := template.Text("spec", "serviceAccountName")
		pod := parseObject("{apiVersion: v1, kind: Pod, metadata: {name: provisioner, namespace: %s}}", namespace)
		pod.Fields["spec"] = template.Get("spec")
		for _, o := range []kube.Object{pod, helperPod(t, stored, namespace, account)} {
			// Admission sees a new label or account only once its cache does.
			eventually(t, func() error { _, err := s.put(t, o); return err })
		}
		for _, resource := range []string{"pods", "persistentvolumes"} {
			eventually(t, func() error { return s.mayCreate(namespace, account, resource) })
		}
	}
}

func (s *apiServer) mayCreate(namespace, account, resource string) error {
	var answer kube.Object
	review := parseObject("{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, spec: {user: 'system:serviceaccount:%[1]s:%s', "+
		"resourceAttributes: {verb: create, namespace: %[1]s, resource: %[3]s}}}", namespace, account, resource)
	if err := s.call(http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", review.Fields, &answer.Fields); err != nil || answer.Get("status", "allowed") == true {
		return err
	}
	return fmt.Errorf("%s may not create %s in %s", account, resource, namespace)
}

func (s *apiServer) testPlain(t *testing.T) {
	const full = 1 << 20
	objects := []kube.Object{
		parseObject("{apiVersion: example.com/v1, kind: Widget, metadata: {name: before-its-crd}}"),
		parseObject("{apiVersion: v1, kind: ConfigMap, metadata: {name: text}, data: {country: 'no', mode: '0755'}}"),
		parseObject("{apiVersion: v1, kind: ConfigMap, metadata: {name: full}, data: {a: %s}}", strings.Repeat("x", full)),
		parseObject("{apiVersion: v1, kind: Secret, metadata: {name: full}, data: {a: %q}}", base64.StdEncoding.EncodeToString(make([]byte, full))),
		parseObject("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: nothing}}"),
		parseObject("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com, " +
			"scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}"),
	}
	data, err := manifest.Plain(objects, "policies", kube.Builtin(34))
	if err != nil {
		t.Fatal(err)
	}
	s.apply(t, "namespace.yaml", ocitest.Must(manifest.Namespace("policies")))
	if widget := ofKind(t, s.apply(t, "policies.yaml", data), "Widget"); widget.Namespace() != "policies" {
		t.Errorf("%s is in the namespace %q", widget, widget.Namespace())
	}
}
