package rke2

// FailurePolicy says what RKE2's Helm controller does with a release whose install or upgrade failed.
type FailurePolicy string

// The failure policies.
const (
	// Retry runs the upgrade again, and uninstalls nothing.
	Retry FailurePolicy = "retry"
	// Abort leaves the release failed until someone repairs it.
	Abort FailurePolicy = "abort"
	// Reinstall uninstalls the release and installs it again. It is the API server's default for the field.
	Reinstall FailurePolicy = "reinstall"
)

// AcceptedPolicy returns the policy to write into a HelmChart or HelmChartConfig for this release. Releases without
// Retry reject it, and get Abort, the only other policy that never uninstalls.
func (v Version) AcceptedPolicy(wanted FailurePolicy) FailurePolicy {
	if wanted == Retry && !v.RetriesCharts() {
		return Abort
	}
	return wanted
}

// Labels and annotations that bundler sets on the objects in a server's manifests.
const (
	// RetryAnnotation is "true" on a HelmChart whose failed install or upgrade should be retried. The keeper does that
	// if the release's Helm controller cannot.
	RetryAnnotation = "bundler.io/retry"
	// PruneLabel, if "false", stops RKE2 from deleting an object that was removed from its manifest.
	PruneLabel = "objectset.rio.cattle.io/prune"
)

// ChartLabel names the HelmChart on a Job of the Helm controller, and on that Job's pods.
const ChartLabel = "helmcharts.helm.cattle.io/chart"

// AbsentManifest replaces the manifest of an absent add-on: RKE2 deletes objects that are removed from a file, but
// nothing if the file is deleted. Do not change it, since locks pin it and agents recognise it by its digest.
const AbsentManifest = "# This add-on has `state: absent`. RKE2 deletes the objects that this file held before.\n"
