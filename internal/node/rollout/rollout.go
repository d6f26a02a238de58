// Package rollout holds the steps that system-upgrade-controller runs on each node of a cluster:
// stage, wait for the others, activate. The controller runs a step again after a failure or a
// reboot, so each looks first at where the node stands.
package rollout

import "context"

// Program runs bundler-node on the host, and returns its standard output.
type Program func(ctx context.Context, args ...string) ([]byte, error)
