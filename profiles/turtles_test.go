package profiles_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/dev/standin/images"
)

func certManagerCRD(kind string) string {
	return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: " + strings.ToLower(kind) + "s.cert-manager.io}\n" +
		"spec: {group: cert-manager.io, scope: Namespaced, names: {kind: " + kind + "}, versions: [{name: v1, served: true}]}\n"
}

// The two Turtles charts are the real ones; cert-manager is only its CRDs.
func TestTurtlesProfileHoldsEveryImageOfTheRealCharts(t *testing.T) {
	charts := realdata.Path(t, "helm/suse-edge")
	p := buildtest.Empty(t)
	p.Write("turtles.yaml", string(ocitest.Must(os.ReadFile("turtles.yaml"))))
	p.SetProfile("extends: turtles.yaml")
	p.Publish(0)
	site := p.Upstream.Path("https://suse-edge.github.io/charts")
	p.Must(os.RemoveAll(site))
	p.Must(os.CopyFS(site, os.DirFS(charts)))
	p.Must(p.Upstream.Chart("https://charts.jetstack.io", map[string]string{
		"Chart.yaml":          "apiVersion: v2\nname: cert-manager\nversion: v1.18.2\n",
		"templates/crds.yaml": certManagerCRD("Certificate") + "---\n" + certManagerCRD("Issuer"),
	}))
	p.Registry.Generate(images.Spec{})

	var got []string
	for _, image := range p.MustBuild().Lock.Images {
		got = append(got, image.Ref)
	}
	want := []string{
		"ghcr.io/rancher-sandbox/cluster-api-addon-provider-fleet:v0.8.1",
		"ghcr.io/rancher/cluster-api-provider-rke2-bootstrap:v0.15.1",
		"ghcr.io/rancher/cluster-api-provider-rke2-controlplane:v0.15.1",
		"quay.io/metal3-io/ip-address-manager:v1.9.4",
		"registry.rancher.com/rancher/cluster-api-controller:v1.9.5",
		"registry.rancher.com/rancher/cluster-api-operator:v0.17.0",
		"registry.rancher.com/rancher/cluster-api-provider-metal3:v1.9.3",
		"registry.rancher.com/rancher/rancher/turtles:v0.19.0",
		"registry.suse.com/edge/3.2/kubectl:1.30.3",
		"registry.suse.com/rancher/cluster-api-provider-metal3:v1.9.3",
		"registry.suse.com/rancher/ip-address-manager:v1.9.4",
	}
	if !slices.Equal(got, want) || len(p.Warnings) > 0 {
		t.Errorf("got\n%s\nwith the warnings %q", strings.Join(got, "\n"), p.Warnings)
	}

	p.SetProfile("extends: turtles.yaml\naddons: [{name: turtles-airgap, enabled: false}, {name: cert-manager, enabled: false}]")
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "provider/rancher-turtles/CAPIProvider/cluster-api", "crd/rancher-turtles/Certificate/")
}
