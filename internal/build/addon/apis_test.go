package addon_test

import (
	"strings"
	"testing"
)

func TestTheAPIsOfRKE2sOwnChartsAreServed(t *testing.T) {
	t.Parallel()
	const pool, snapshot = "whereabouts.cni.cncf.io/v1alpha1/IPPool", "snapshot.storage.k8s.io/v1/VolumeSnapshotClass"
	const multus, calico, cilium = "config: {cni: [multus, canal]}}", "}\nnetwork: {provider: calico", "}\nnetwork: {provider: cilium"
	for name, c := range map[string]struct{ settings, manifest, api, refusal string }{
		"whereabouts":         {multus, configFor("rke2-multus", "valuesContent: 'rke2-whereabouts: {enabled: true}'"), pool, ""},
		"whereabouts off":     {multus, "", pool, "rke2-whereabouts.enabled"},
		"no multus":           {"}", "", pool, "neither the cluster"},
		"Calico's API server": {calico + ", values: {apiServer: {enabled: true}}}", "", "projectcalico.org/v3/NetworkPolicy", ""},
		"its object":          {calico + "}", "---\n{apiVersion: operator.tigera.io/v1, kind: APIServer, metadata: {name: default}}\n", "projectcalico.org/v3/Tier", ""},
		"Calico without it":   {calico + "}", "", "projectcalico.org/v3/NetworkPolicy", "apiServer.enabled"},
		"Cilium":              {cilium + "}", "", "cilium.io/v2/CiliumNetworkPolicy", ""},
		"a misspelt kind":     {cilium + "}", "", "cilium.io/v2/CiliumNetworkPolicies", "neither the cluster"},
		"Gateway API":         {"config: {ingress-controller: traefik}}", "", "gateway.networking.k8s.io/v1/HTTPRoute", ""},
		"controller disabled": {"config: {disable: [rke2-snapshot-controller]}}", "", snapshot, ""},
		"CRDs disabled":       {"config: {disable: [rke2-snapshot-controller-crd]}}", "", snapshot, "neither the cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			head := "rke2: {version: " + tag + ", " + c.settings + "\n"
			p := anyImageProject(t, head)
			cut := strings.LastIndex(c.api, "/")
			p.Write("all.yaml", c.manifest+"---\n{apiVersion: "+c.api[:cut]+", kind: "+c.api[cut+1:]+", metadata: {name: one}}\n")
			writeChart(p, "shop", pod("a", `image: 'reg.test/has:{{ .Capabilities.APIVersions.Has "`+c.api+`" }}'`))
			head += "addons: [{name: all, manifests: all.yaml}, {name: shop, chart: ./shop}]\n"
			p.SetProfile(head)
			if c.refusal == "" {
				wantImages(t, p.MustBuild(), "reg.test/has:true")
				return
			}
			finding := "crd/all" + c.api[cut:] + "/one"
			_ = mustRefuse(t, p, finding, c.refusal)
			p.SetProfile(head + "waive: [" + finding + "]")
			wantImages(t, p.MustBuild(), "reg.test/has:false")
		})
	}
}
