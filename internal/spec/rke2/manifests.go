package rke2

// FailurePolicy says what RKE2's Helm controller does with a release whose install or upgrade failed.
type FailurePolicy string

// The failure policies.
const (
	// Retry runs the upgrade again, and uninstalls nothing.
	Retry FailurePolicy = "retry"
	// Abort leaves the release failed until someone repairs it.
	Abort FailurePolicy = "abort"
	// Reinstall uninstalls the release and installs it again. The cluster fills it in where a resource names no policy.
	Reinstall FailurePolicy = "reinstall"
)

// AcceptedPolicy returns what a HelmChart or a HelmChartConfig of this release says for the wanted policy.
// A release that lacks Retry refuses the word, and Abort is then the only policy that never uninstalls.
func (v Version) AcceptedPolicy(wanted FailurePolicy) FailurePolicy {
	if wanted == Retry && !v.RetriesCharts() {
		return Abort
	}
	return wanted
}

// Marks that bundler puts on the objects in a server's manifests.
const (
	// RetryAnnotation is "true" on a HelmChart whose failed install or upgrade is to be tried again.
	// Where the release's Helm controller cannot do that, a service on the servers does.
	RetryAnnotation = "bundler.io/retry"
	// PruneLabel stops RKE2 from deleting an object that has left its file, if it is "false".
	PruneLabel = "objectset.rio.cattle.io/prune"
)

// ChartLabel names the HelmChart on a Job of the Helm controller, and on that Job's pods.
const ChartLabel = "helmcharts.helm.cattle.io/chart"

// AbsentManifest is the file of an absent add-on. RKE2 deletes the objects that leave a file, but nothing
// when the file itself goes. Locks pin these bytes, and an agent knows such an add-on by their digest, so they must not change.
const AbsentManifest = "# This add-on has `state: absent`. RKE2 deletes the objects that this file held before.\n"
