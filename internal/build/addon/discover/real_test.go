package discover_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/format/kube"
)

func TestPublishedAddonsGiveExactlyTheirImages(t *testing.T) {
	if testing.Short() {
		t.Skip("searches large manifests")
	}
	t.Parallel()
	for file, want := range map[string][]string{
		"manifests/local-path-storage-v0.0.37.yaml": {
			"docker.io/rancher/local-path-provisioner:v0.0.37",
			"docker.io/library/busybox:latest",
		},
		"helm/suse-edge/assets/rancher-turtles/rancher-turtles-0.8.1+up0.19.0.tgz": {
			"registry.rancher.com/rancher/cluster-api-operator:v0.17.0",
			"registry.rancher.com/rancher/rancher/turtles:v0.19.0",
			"registry.rancher.com/rancher/cluster-api-addon-provider-fleet:v0.8.1",
			"registry.suse.com/edge/3.2/kubectl:1.30.3",
			"registry.suse.com/rancher/ip-address-manager:v1.9.4",
			"registry.suse.com/rancher/cluster-api-provider-metal3:v1.9.3",
		},
		"helm/suse-edge/assets/rancher-turtles-airgap-resources/rancher-turtles-airgap-resources-0.8.1.tgz": {
			"registry.rancher.com/rancher/cluster-api-controller:v1.9.5",
			"registry.rancher.com/rancher/cluster-api-provider-metal3:v1.9.3",
			"ghcr.io/rancher-sandbox/cluster-api-addon-provider-fleet:v0.8.1",
			"ghcr.io/rancher/cluster-api-provider-rke2-bootstrap:v0.15.1",
			"ghcr.io/rancher/cluster-api-provider-rke2-controlplane:v0.15.1",
			"quay.io/metal3-io/ip-address-manager:v1.9.4",
		},
	} {
		t.Run(file, func(t *testing.T) {
			manifest := string(realdata.Read(t, file))
			if strings.HasSuffix(file, ".tgz") {
				manifest = render(t, []byte(manifest))
			}
			result, err := scan(t, manifest)
			if err != nil {
				t.Fatal(err)
			}
			expect(t, result.Found, want...)
		})
	}
}

func render(t *testing.T, packed []byte) string {
	t.Helper()
	loaded, err := chart.Load(packed)
	if err != nil {
		t.Fatal(err)
	}
	rendered, err := loaded.Render(chart.Release{Name: "r", Namespace: "default", KubeVersion: "v1.34.3+rke2r1", APIVersions: kube.Builtin(34).Names()})
	if err != nil {
		t.Fatal(err)
	}
	var manifest strings.Builder
	for _, file := range rendered.Files {
		manifest.WriteString(file.Content + "\n---\n")
	}
	return manifest.String()
}
