//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

func TestAPIServerAcceptsEveryManifestOfABundle(t *testing.T) {
	w := newWorkspace(t)
	if err := os.MkdirAll(w.path("app/templates"), 0o755); err != nil {
		t.Fatal(err)
	}
	const settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {country: 'no'}\n"
	w.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0+up2\n")
	w.write("app/templates/settings.yaml", settings)
	w.write("policies.yaml", settings)
	node := w.extracted(profileHead + `network: {mtu: 1400, failurePolicy: abort}
addons:
  - {name: app, chart: ./app, namespace: apps, timeout: 10m, values: {probe: null}}
  - {name: policies, manifests: [policies.yaml], namespace: audit}
  - {name: storage, builtin: local-path}
images: {exclude: ["docker.io/*"]}
`)
	s := startAPIServer(t)
	var stored []string
	for _, file := range ocitest.Must(filepath.Glob(filepath.Join(node, "var/lib/rancher/rke2/server/manifests/*"))) {
		for _, o := range s.applyFile(t, file) {
			stored = append(stored, o.Namespace()+" "+o.String())
		}
	}
	for _, want := range []string{"kube-system HelmChart/app", "kube-system HelmChartConfig/rke2-canal", "audit ConfigMap/settings", " StorageClass/local-path"} {
		if !slices.Contains(stored, want) {
			t.Errorf("no %q among %q", want, stored)
		}
	}
}
