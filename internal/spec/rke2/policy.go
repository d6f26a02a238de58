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
