package nodecli

import (
	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// consentFlags each allow a step that could split a cluster or lose its data.
type consentFlags struct {
	reconfigure         bool
	join, newCluster    bool
	restoreEtcd, rejoin bool
}

func (c *consentFlags) registerReconfigure(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.reconfigure, "reconfigure", false, "allow a change to this node's cluster membership settings, such as its address or token")
}

func (c *consentFlags) registerStart(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.join, "join", false, "join an existing cluster, even as the bootstrap node or after losing etcd's data")
	cmd.Flags().BoolVar(&c.newCluster, "new-cluster", false, "start an empty cluster after losing etcd's data, or after an earlier --join")
	cmd.MarkFlagsMutuallyExclusive("join", "new-cluster")
}

func (c *consentFlags) registerWayBack(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.restoreEtcd, "restore-etcd", false, "when going back a minor version, restore the cluster from this server's etcd snapshot")
	cmd.Flags().BoolVar(&c.rejoin, "rejoin", false, "when going back a minor version, set etcd's data aside and join the restored server")
	cmd.MarkFlagsMutuallyExclusive("restore-etcd", "rejoin")
}

func (c *consentFlags) start() generation.Start {
	switch {
	case c.join:
		return generation.Join
	case c.newCluster:
		return generation.NewCluster
	}
	return ""
}

func (c *consentFlags) wayBack() generation.WayBack {
	switch {
	case c.restoreEtcd:
		return generation.RestoreEtcd
	case c.rejoin:
		return generation.Rejoin
	}
	return ""
}

// RoleHelp is the description of the --role flag.
const RoleHelp = "the `ROLE`, server or agent, of a node that cluster.nodes does not list"

// ParseRole reads the value of --role, which may be "".
func ParseRole(text string) (rke2.Role, error) {
	role := rke2.Role(text)
	if role != "" && role != rke2.Server && role != rke2.Agent {
		return "", failure.Input.Errorf("--role is %q; choose server or agent", text)
	}
	return role, nil
}
