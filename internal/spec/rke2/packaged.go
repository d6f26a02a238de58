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
	return slices.DeleteFunc(v.selectedCharts(server), server.disables)
}

// selectedCharts is PackagedCharts before the disable setting is applied.
func (v Version) selectedCharts(server Config) []string {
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
	return names
}

func (c Config) disables(chart string) bool { return slices.Contains(c.Appended("disable"), chart) }

// ImageKeys lists the settings whose value is an image that replaces one of the release's.
func ImageKeys() []string {
	return slices.DeleteFunc(KnownKeys(), func(key string) bool { return !strings.HasSuffix(key, "-image") })
}
