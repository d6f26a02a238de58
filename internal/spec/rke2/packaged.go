package rke2

import (
	"slices"
	"strings"
)

// ChartsDir is the directory of the runtime image that holds RKE2's own charts, each as a HelmChart.
const ChartsDir = "charts"

// Chart names the packaged chart of a network provider.
func (c CNI) Chart() string { return "rke2-" + string(c) }

// PackagedCharts names the built-in charts that RKE2 installs with this server configuration.
func (v Version) PackagedCharts(server Config) []string {
	names := []string{"rke2-coredns", "rke2-metrics-server", "rke2-snapshot-controller"}
	ingress := server[ingressKey].Fields()
	if len(ingress) == 0 {
		ingress = []string{v.DefaultIngress()}
	}
	for _, name := range slices.Concat(server["cni"].Fields(), ingress) {
		if name != "none" {
			names = append(names, "rke2-"+name)
		}
	}
	switch server["cloud-provider-name"].Text() {
	case "rancher-vsphere":
		names = append(names, "rancher-vsphere-cpi", "rancher-vsphere-csi")
	case "harvester":
		names = append(names, "harvester-cloud-provider", "harvester-csi-driver")
	}
	disabled := slices.Concat(server["disable"].Fields(), server["disable+"].Fields())
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(disabled, name) })
}

// packagedAPIs lists what each packaged chart, or the operator that it runs, adds to the API server.
var packagedAPIs = map[string]string{
	"rke2-metrics-server": "metrics.k8s.io/v1beta1",
	"rke2-snapshot-controller": `snapshot.storage.k8s.io/v1 snapshot.storage.k8s.io/v1/VolumeSnapshot
		snapshot.storage.k8s.io/v1/VolumeSnapshotClass snapshot.storage.k8s.io/v1/VolumeSnapshotContent`,
	"rke2-canal":   "crd.projectcalico.org/v1",
	"rke2-calico":  "crd.projectcalico.org/v1 operator.tigera.io/v1",
	"rke2-cilium":  "cilium.io/v2 cilium.io/v2alpha1",
	"rke2-multus":  "k8s.cni.cncf.io/v1 k8s.cni.cncf.io/v1/NetworkAttachmentDefinition",
	"rke2-traefik": "traefik.io/v1alpha1 gateway.networking.k8s.io/v1 gateway.networking.k8s.io/v1beta1",
}

// PackagedAPIs lists the APIs that these packaged charts add, as group/version or group/version/Kind.
func PackagedAPIs(charts []string) []string {
	var names []string
	for _, chart := range charts {
		names = append(names, strings.Fields(packagedAPIs[chart])...)
	}
	return names
}

// ImageKeys lists the settings whose value is an image that replaces one of the release's.
func ImageKeys() []string {
	return slices.DeleteFunc(KnownKeys(), func(key string) bool { return !strings.HasSuffix(key, "-image") })
}
