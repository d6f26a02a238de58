package rke2

import (
	"fmt"
	"slices"
)

// Helm is a version of Helm, as major, minor and patch.
type Helm [3]int

func (h Helm) String() string { return fmt.Sprintf("v%d.%d.%d", h[0], h[1], h[2]) }

// Before reports whether h is older than other.
func (h Helm) Before(other Helm) bool { return slices.Compare(h[:], other[:]) < 0 }

// Is3 reports whether h is a Helm 3.
func (h Helm) Is3() bool { return h[0] == 3 }

// LatestHelm is the Helm of the newest release that bundler knows.
var LatestHelm = Helm{4, 1, 4}

// era lists the first {minor, patch} with some feature in each series, oldest first.
type era [][2]int

// helm3 lists the versions of Helm 3 in the releases' klipper-helm images, newest first.
var helm3 = []struct {
	helm Helm
	from era
}{
	{Helm{3, 20, 2}, era{{33, 11}, {34, 7}, {35, 4}}},
	{Helm{3, 19, 5}, era{{32, 12}, {33, 8}, {34, 4}, {35, 1}}},
	{Helm{3, 19, 4}, era{{32, 11}, {33, 7}, {34, 3}}},
	{Helm{3, 19, 1}, era{{31, 14}, {32, 10}, {33, 6}, {34, 2}}},
	{Helm{3, 18, 4}, era{{31, 11}, {32, 7}, {33, 3}}},
	{Helm{3, 18, 3}, era{{30, 14}, {31, 10}, {32, 6}, {33, 2}}},
	{Helm{3, 16, 4}, era{{29, 14}, {30, 10}, {31, 6}, {32, 2}}},
	{Helm{3, 16, 1}, era{{28, 15}, {29, 10}, {30, 6}, {31, 2}}},
	{Helm{3, 15, 0}, era{{27, 15}, {28, 11}, {29, 6}, {30, 2}}},
}

// Helm returns the version of Helm with which the release installs charts. For releases before September 2024 it is
// only approximate.
func (v Version) Helm() Helm {
	if v.HasHelm4() {
		return LatestHelm
	}
	for _, row := range helm3 {
		if v.since(row.from...) {
			return row.helm
		}
	}
	return Helm{3, 14, 2}
}

// ReadsValuesSecrets reports whether a HelmChart or HelmChartConfig can have spec.valuesSecrets.
func (v Version) ReadsValuesSecrets() bool { return v.since(era{{30, 12}, {31, 8}, {32, 4}}...) }

// ReadsStructuredValues reports whether a HelmChart or HelmChartConfig can have spec.values.
func (v Version) ReadsStructuredValues() bool { return v.since(era{{33, 11}, {34, 7}, {35, 4}}...) }
